// The forms of resize that take tensors.

#include <fmt/core.h>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "calotype/ops/operands.h"
#include "calotype/ops/resize.h"

namespace calotype {
namespace {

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
                            "not the shape {}",
                            to_string(images.shape())));
  }
  return is_batch(images) ? images : images.unsqueeze(0);
}

Dims output_shape(const Tensor& images, int64_t width, int64_t height) {
  return is_batch(images) ? Dims{images.size(0), height, width} : Dims{height, width};
}

/// `image` is (H, W, C).
bool has_dense_rows(const Tensor& image) {
  return image.numel() == 0 ||
         (image[0].is_contiguous() &&
          (image.size(0) == 1 || std::abs(image.stride(0)) >= image[0].numel()));
}

MutableImageView view_of(const Tensor& image) {
  if (std::max(image.size(0), image.size(1)) > max_image_side) {
    throw Error(ErrorCode::too_large, fmt::format("resize: {}x{} exceeds {} pixels a side",
                                                  image.size(1), image.size(0), max_image_side));
  }
  MutableImageView view{static_cast<uint8_t*>(image.data_ptr()), static_cast<int>(image.size(1)),
                        static_cast<int>(image.size(0)), static_cast<int>(image.size(2))};
  if (view.height > 1) {
    view.stride = image.stride(0);
  }
  return view;
}

Schedule resize_one(const Tensor& out, const Tensor& image, const ResizeOptions& options) {
  if (!has_dense_rows(image)) {
    return resize_one(out, image.clone(), options);
  }
  if (has_dense_rows(out)) {
    return detail::resize_apart(view_of(image), view_of(out), options);
  }
  const Tensor dense = empty(out.shape(), DType::u8);
  const Schedule schedule = resize_one(dense, image, options);
  out.copy_(dense);
  return schedule;
}

}  // namespace

Tensor resize(const Tensor& images, Size size, const ResizeOptions& options) {
  const Tensor out = empty(output_shape(images, size.width, size.height), DType::u8);
  resize_out(out, images, options);
  return out;
}

Schedule resize_out(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  const Tensor sources = as_batch(images);
  const bool has_size = out.dim() >= 2;
  detail::check_output(
      "resize", out, output_shape(images, has_size ? out.size(-1) : 1, has_size ? out.size(-2) : 1),
      DType::u8);
  detail::check_apart("resize", out, {"the source", &images});
  const Tensor outputs = (is_batch(images) ? out : out.unsqueeze(0)).unsqueeze(-1);

  const Schedule for_batch = detail::choose_resize_schedule(
      options.schedule, sources.nbytes() + out.nbytes() >= detail::least_parallel_bytes);
  if (sources.size(0) == 1) {
    return resize_one(outputs[0], sources[0], options);
  }
  parallel_for(sources.size(0), for_batch.kind == ScheduleKind::parallel ? threads() : 1,
               [&](size_t k, int /*slot*/) {
                 const auto index = static_cast<int64_t>(k);
                 resize_one(outputs[index], sources[index], options);
               });
  return for_batch;
}

}  // namespace calotype
