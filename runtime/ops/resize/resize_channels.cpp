// The form of resize that keeps the colours.

#include <fmt/core.h>

#include <numeric>

#include "runtime/ops/pack.h"
#include "runtime/ops/resize/resize_planes.h"
#include "runtime/ops/resize/resize_views.h"
#include "runtime/ops/resize/resize_wide.h"

namespace calotype {
namespace {

/// Of the height.
int axis_of_rows(const Tensor& images) {
  if (images.dim() < 2 || images.dim() > 4) {
    detail::refuse(fmt::format("resize takes (H, W), (H, W, C) or (N, H, W, C), not the shape {}",
                               to_string(images.shape())));
  }
  return images.dim() == 4 ? 1 : 0;
}

/// For dense RGB on a vector schedule. Otherwise it does nothing, and returns false.
bool resize_interleaved(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  const std::optional<MutableImageView> source = detail::view_of(images[0]);
  const std::optional<MutableImageView> output = detail::view_of(out[0]);
  if (!out.device().is_cpu() || out.size(3) != 3 || !source || !output) {
    return false;
  }
  check_resize_schedule(options.schedule);
  const detail::ResizeShape shape = detail::shape_between(*source, *output);
  Work work = detail::resize_work(*source, shape, options.filter);
  work.bytes *= out.size(0);
  work.copied_bytes *= out.size(0);
  const Schedule schedule = pick(work, options.schedule).schedule;
  if (!detail::is_vector_schedule(schedule)) {
    return false;
  }
  // Several images are spread over the threads, and a single one spreads its rows.
  parallel_for(out.size(0), schedule.kind == ScheduleKind::parallel ? threads() : 1,
               [&](size_t index, int /*slot*/) {
                 const auto n = static_cast<int64_t>(index);
                 MutableImageView from = *source;
                 MutableImageView to = *output;
                 from.data += n * images.stride(0);
                 to.data += n * out.stride(0);
                 detail::resize_on_cpu(from, to, shape, {options.filter, options.luma, schedule});
               });
  return true;
}

/// Both are (N, H, W, C).
void resize_each_channel(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  const int64_t count = out.size(0);
  const int64_t depth = out.size(3);
  detail::check_image("resize", images[0], out.device());
  if (resize_interleaved(out, images, options)) {
    return;
  }
  std::vector<detail::ShapedImage> shaped;
  shaped.reserve(count);
  for (int64_t n = 0; n < count; ++n) {
    shaped.push_back({images[n], detail::shape_between(detail::dense_view_of(images[n]),
                                                       detail::dense_view_of(out[n]))});
  }
  std::vector<int> channels(depth);
  std::iota(channels.begin(), channels.end(), 0);
  const Tensor planes = empty({count, depth, out.size(1), out.size(2)}, {DType::u8, out.device()});
  const Schedule ran = detail::resize_planes(planes, shaped, channels, options);
  if (depth == 3 && out.is_contiguous() && device_for(ran.kind).is_cpu()) {
    detail::pack(out.view({count, -1, depth}).transpose(1, 2), planes.view({count, depth, -1}),
                 empty({depth, 256}, DType::u8), ran);
  } else {
    out.permute({0, 3, 1, 2}).copy_(planes);
  }
}

/// Both are (N, H, W, C).
void resize_wide_images(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  for (int64_t n = 0; n < images.size(0); ++n) {
    const Tensor image = images[n];
    if (image.numel() == 0 || image.nbytes() > max_image_bytes ||
        out[n].nbytes() > max_image_bytes) {
      detail::refuse(
          fmt::format("resize: an image needs pixels, and at most 2 GiB, but has the shape {}",
                      to_string(image.shape())));
    }
    const bool has_dense_rows = image[0].is_contiguous() &&
                                std::abs(image.stride(0)) <= max_image_bytes / image.size(0) / 4;
    const Tensor dense = out[n].is_contiguous() ? out[n] : empty(out[n].shape(), out.dtype());
    detail::resize_wide(
        dense, has_dense_rows ? image : image.contiguous(),
        detail::shape_between(detail::dense_view_of(image), detail::dense_view_of(dense)),
        options.filter, options.schedule);
    if (!out[n].is_contiguous()) {
      out[n].copy_(dense);
    }
  }
}

DType resized_dtype(const Tensor& images) {
  if (images.dtype() != DType::u8 && !detail::is_wide_sample(images.dtype())) {
    throw Error(ErrorCode::wrong_type, fmt::format("resize takes uint8, uint16 or float32, not {}",
                                                   long_name(images.dtype())));
  }
  return images.dtype();
}

}  // namespace

Dims detail::resized_shape(const Tensor& images, Size size) {
  const int rows = axis_of_rows(images);
  if (std::min(size.width, size.height) < 1 || std::max(size.width, size.height) > max_image_side ||
      size.width * size.height > max_image_bytes / 4) {
    refuse(fmt::format(
        "resize: the size must be 1 to {} pixels a side and under 2^29 in all, not {}x{}",
        max_image_side, size.width, size.height));
  }
  Dims shape = images.shape();
  shape[rows] = size.height;
  shape[rows + 1] = size.width;
  return shape;
}

Tensor resize_channels(const Tensor& images, Size size, const ResizeOptions& options) {
  const Tensor out =
      empty(detail::resized_shape(images, size), {resized_dtype(images), images.device()});
  resize_channels_out(out, images, options);
  return out;
}

void resize_channels_out(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  const int rows = axis_of_rows(images);
  const Size size =
      out.dim() == images.dim() ? Size{out.size(rows + 1), out.size(rows)} : Size{1, 1};
  detail::check_output("resize", out, detail::resized_shape(images, size), resized_dtype(images));
  detail::check_apart("resize", out, {"the source", &images});
  if (detail::is_wide_sample(images.dtype())) {
    detail::check_same_device("resize", out, {"the source", &images});
    const auto with_all_axes = [](const Tensor& tensor) {
      const Tensor deep = tensor.dim() == 2 ? tensor.unsqueeze(-1) : tensor;
      return deep.dim() == 3 ? deep.unsqueeze(0) : deep;
    };
    resize_wide_images(with_all_axes(out), with_all_axes(images), options);
  } else if (images.dim() == 2 || images.size(-1) == 1) {
    resize_out(images.dim() == 2 ? out : out.select(-1, 0), images, options);
  } else if (images.dim() == 3) {
    resize_each_channel(out.unsqueeze(0), images.unsqueeze(0), options);
  } else if (images.size(0) > 0) {
    resize_each_channel(out, images, options);
  }
}

}  // namespace calotype
