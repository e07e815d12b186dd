// The forms of resize that take tensors.

#include <fmt/core.h>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "runtime/ops/operands.h"
#include "runtime/ops/resize/resize_gpu.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype {
namespace {

using detail::dense_view_of;
using detail::view_of;

/// Gives image number k as (H, W, C).
using ImageAt = FunctionRef<Tensor(int64_t)>;

bool is_batch(const Tensor& images) {
  return images.dim() == 4;
}

/// As (N, H, W, C).
Tensor as_batch(const Tensor& images) {
  if (images.dtype() != DType::u8) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("resize takes uint8, not {}", long_name(images.dtype())));
  }
  if (images.dim() == 2) {
    return images.unsqueeze(0).unsqueeze(-1);
  }
  if ((images.dim() != 3 && !is_batch(images)) || (images.size(-1) != 1 && images.size(-1) != 3)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("resize takes (H, W), (H, W, C) or (N, H, W, C) with 1 or 3 channels, "
                            "not the shape {}; a gray batch needs unsqueeze(-1)",
                            to_string(images.shape())));
  }
  return is_batch(images) ? images : images.unsqueeze(0);
}

Size size_of_output(const Tensor& out) {
  return out.dim() >= 2 ? Size{out.size(-1), out.size(-2)} : Size{1, 1};
}

Dims output_shape(const Tensor& images, Size size) {
  return is_batch(images) ? Dims{images.size(0), size.height, size.width}
                          : Dims{size.height, size.width};
}

Schedule resize_one(const Tensor& out, const Tensor& image, const ResizeOptions& options) {
  const std::optional<MutableImageView> source = view_of(image);
  if (!source) {
    return resize_one(out, image.clone(), options);
  }
  if (const std::optional<MutableImageView> output = view_of(out)) {
    return detail::resize_on_cpu(*source, *output, detail::shape_between(*source, *output),
                                 options);
  }
  const Tensor dense = empty(out.shape(), DType::u8);
  const Schedule schedule = resize_one(dense, image, options);
  out.copy_(dense);
  return schedule;
}

/// `out` is (N, height, width), and the schedule has been picked.
Schedule resize_checked(const Tensor& out, ImageAt image_at, const ResizeOptions& options) {
  const int64_t count = out.size(0);
  const auto [device, schedule] = detail::place_resize(out.device(), options.schedule);
  if (!device.is_cpu() && count > 0) {
    std::vector<detail::GpuImage> images;
    images.reserve(count);
    for (int64_t k = 0; k < count; ++k) {
      const Tensor image = image_at(k);
      const detail::ResizeShape shape =
          detail::shape_between(dense_view_of(image), dense_view_of(out[k].unsqueeze(-1)));
      images.push_back(detail::make_gpu_image(image, shape, options, device));
    }
    return detail::resize_on_gpu(out, images);
  }
  // Several images are spread over the threads, and a single one spreads its rows.
  parallel_for(count, schedule.kind == ScheduleKind::parallel ? threads() : 1,
               [&](size_t index, int /*slot*/) {
                 const auto k = static_cast<int64_t>(index);
                 resize_one(out[k].unsqueeze(-1), image_at(k), options);
               });
  return schedule;
}

/// `out` is (N, height, width).
Schedule resize_all(const Tensor& out, ImageAt image_at, const ResizeOptions& options) {
  Work work{.data = out.device().kind};
  // Of what an image holds, the share that its filter reads.
  double share = 1;
  for (int64_t k = 0; k < out.size(0); ++k) {
    const Tensor image = image_at(k);
    detail::check_same_device("resize", out, {"the source", &image});
    detail::check_apart("resize", out, {"the source", &image});
    const ImageView source = dense_view_of(image);
    const ImageView output = dense_view_of(out[k].unsqueeze(-1));
    detail::check_resize_views(source, output);
    // The first image stands for all: its tables are built for this, and others' may not be kept.
    if (k == 0 && out.device().is_cpu()) {
      work = detail::resize_work(source, detail::shape_between(source, output), options.filter);
      share = static_cast<double>(work.bytes) / static_cast<double>(work.copied_bytes);
    } else {
      const int64_t bytes = image.nbytes() + out.nbytes() / out.size(0);
      work.bytes += static_cast<int64_t>(share * static_cast<double>(bytes));
      work.copied_bytes += bytes;
    }
  }
  return run_picked(work, options.schedule, [&](const Schedule& picked) {
    return resize_checked(out, image_at, {options.filter, options.luma, picked});
  });
}

}  // namespace

MutableImageView detail::dense_view_of(const Tensor& image) {
  if (std::max(image.size(0), image.size(1)) > max_image_side) {
    throw Error(ErrorCode::too_large, fmt::format("resize: {}x{} exceeds {} pixels a side",
                                                  image.size(1), image.size(0), max_image_side));
  }
  return {static_cast<uint8_t*>(image.data_ptr()), static_cast<int>(image.size(1)),
          static_cast<int>(image.size(0)), static_cast<int>(image.size(2))};
}

std::optional<MutableImageView> detail::view_of(const Tensor& image) {
  MutableImageView view = dense_view_of(image);
  if (view.height > 1) {
    view.stride = image.stride(0);
  }
  const int64_t stride = std::abs(view.stride);
  const bool fits = stride >= image[0].numel() && stride <= max_image_bytes / view.height;
  return fits && image[0].is_contiguous() ? std::optional(view) : std::nullopt;
}

Tensor resize(const Tensor& images, Size size, const ResizeOptions& options) {
  const Tensor out = empty(output_shape(images, size), {DType::u8, images.device()});
  resize_out(out, images, options);
  return out;
}

Schedule resize_out(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  Tensor sources = as_batch(images);
  detail::check_output("resize", out, output_shape(images, size_of_output(out)), DType::u8);
  if (!images.device().is_cpu() && sources.numel() > 0 && !sources[0][0].is_contiguous()) {
    detail::check_apart("resize", out, {"the source", &images});
    // In one launch, and not one for each image.
    sources = sources.clone();
  }
  return resize_all(
      is_batch(images) ? out : out.unsqueeze(0), [&](int64_t k) { return sources[k]; }, options);
}

Tensor resize_batch(const std::vector<Tensor>& images, Size size, const ResizeOptions& options) {
  const Tensor out = empty({std::ssize(images), size.height, size.width},
                           {DType::u8, images.empty() ? Device() : images[0].device()});
  resize_batch_out(out, images, options);
  return out;
}

Schedule resize_batch_out(const Tensor& out, const std::vector<Tensor>& images,
                          const ResizeOptions& options) {
  const Size size = size_of_output(out);
  detail::check_output("resize", out, {std::ssize(images), size.height, size.width}, DType::u8);
  const auto image_at = [&](int64_t k) {
    if (is_batch(images[k])) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("resize: image {} has the shape {} of a batch", k,
                              to_string(images[k].shape())));
    }
    return as_batch(images[k])[0];
  };
  return resize_all(out, image_at, options);
}

}  // namespace calotype
