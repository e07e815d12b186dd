// The public forms of the resize. Each checks its arguments, and calls run_resize().

#include "calotype/ops/resize.h"

#include <fmt/core.h>

#include "runtime/kernels/resize/run.h"
#include "runtime/portable/picture_rules.h"

namespace calotype {
namespace {

using detail::PictureFault;
using detail::refuse;

/// Gives image number k as (H, W, C).
using ImageAt = FunctionRef<Tensor(int64_t)>;

void report(PictureFault fault, std::string_view caller, std::string_view role, Size size,
            const ImageView& view = {}) {
  if (fault == PictureFault::none) {
    return;
  }
  const std::array problems = {
      std::string("has no pixels"),
      fmt::format("has rows of {} bytes, but a stride of {}", view.row_bytes(), view.stride),
      fmt::format("exceeds 2 GiB, or {} pixels a side", max_image_side)};
  throw Error(fault == PictureFault::too_large ? ErrorCode::too_large : ErrorCode::invalid_argument,
              fmt::format("{}: the {} ({}x{}) {}", caller, role, size.width, size.height,
                          problems.at(static_cast<size_t>(fault) - 1)));
}

/// Of the height.
int axis_of_rows(const Tensor& images) {
  if (images.dim() < 2 || images.dim() > 4) {
    refuse(fmt::format("resize takes (H, W), (H, W, C) or (N, H, W, C), not the shape {}",
                       to_string(images.shape())));
  }
  return images.dim() == 4 ? 1 : 0;
}

/// As (N, H, W, C).
Tensor as_batch(const Tensor& images) {
  const Tensor deep = images.dim() == 2 ? images.unsqueeze(-1) : images;
  return deep.dim() == 3 ? deep.unsqueeze(0) : deep;
}

/// The same, for the forms that give gray.
Tensor as_gray_or_rgb_batch(const Tensor& images) {
  if (images.dtype() != DType::u8) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("resize takes uint8, not {}", long_name(images.dtype())));
  }
  if (images.dim() < 2 || images.dim() > 4 ||
      (images.dim() > 2 && images.size(-1) != 1 && images.size(-1) != 3)) {
    refuse(
        fmt::format("resize takes (H, W), (H, W, C) or (N, H, W, C) with 1 or 3 channels, "
                    "not the shape {}; a gray batch needs unsqueeze(-1)",
                    to_string(images.shape())));
  }
  return as_batch(images);
}

Size size_of_gray(const Tensor& out) {
  return out.dim() >= 2 ? Size{out.size(-1), out.size(-2)} : Size{1, 1};
}

Dims gray_shape(const Tensor& images, Size size) {
  return images.dim() == 4 ? Dims{images.size(0), size.height, size.width}
                           : Dims{size.height, size.width};
}

DType resized_dtype(const Tensor& images, Filter filter) {
  const DType dtype = images.dtype();
  if (dtype != DType::u8 && dtype != DType::u16 && dtype != DType::f32 &&
      !detail::is_nearest(filter)) {
    throw Error(
        ErrorCode::wrong_type,
        fmt::format(
            "resize takes uint8, uint16 or float32, not {}; only the nearest filters take any type",
            long_name(dtype)));
  }
  return dtype;
}

/// `out` is (N, H, W, C), and the images have been checked.
Schedule resize_checked(const Tensor& out, ImageAt image_at, const ResizeOptions& options) {
  const auto job_at = [&](int64_t k) {
    detail::ResizeJob job{image_at(k), {}, options.luma};
    job.shape = {static_cast<int>(job.source.size(1)), static_cast<int>(job.source.size(0)),
                 static_cast<int>(out.size(2)), static_cast<int>(out.size(1))};
    return job;
  };
  if (options.premultiply && out.size(3) != 2 && out.size(3) != 4) {
    refuse(fmt::format("resize: premultiplying needs 2 or 4 channels with alpha last, not {}",
                       out.size(3)));
  }
  if (!options.premultiply || detail::is_nearest(options.filter) || out.size(0) == 0) {
    return detail::run_resize(out, job_at, options.filter, options.schedule);
  }
  Schedule ran;
  for (int64_t k = 0; k < out.size(0); ++k) {
    detail::ResizeJob job = job_at(k);
    // Pillow leaves a picture of the right size as it is.
    const bool weighs = !job.shape.changes_nothing();
    job.source = weighs ? detail::multiplied_by_alpha(job.source) : job.source;
    ran = detail::run_resize(out.slice(0, k, k + 1), job, options.filter, options.schedule);
    if (weighs) {
      out[k].copy_(detail::divided_by_alpha(out[k]));
    }
  }
  return ran;
}

void check_source(const Tensor& out, const Tensor& images, const Tensor& one_image) {
  detail::check_same_device("resize", out, {"the source", &images});
  detail::check_apart("resize", out, {"the source", &images});
  detail::check_picture("resize", "source", one_image);
}

/// Both are (N, H, W, C).
Schedule resize_images(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  if (out.size(0) > 0) {
    check_source(out, images, images[0]);
    detail::check_picture("resize", "output", out[0]);
  }
  return resize_checked(out, [&](int64_t k) { return images[k]; }, options);
}

}  // namespace

void detail::check_picture(std::string_view caller, std::string_view role, const Tensor& image) {
  const Size size{image.size(1), image.size(0)};
  const bool is_large =
      std::max(size.width, size.height) > max_image_side || image.nbytes() > max_image_bytes;
  const PictureFault fault = is_large ? PictureFault::too_large : PictureFault::none;
  report(image.numel() == 0 ? PictureFault::no_pixels : fault, caller, role, size);
}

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

Schedule resize(const ImageView& source, const MutableImageView& output,
                const ResizeOptions& options) {
  if (source.channels < 1 ||
      (output.channels != source.channels && (source.channels != 3 || output.channels != 1))) {
    refuse(fmt::format(
        "resize: expected the same channels in and out, or 3 in and 1 out, got {} and {}",
        source.channels, output.channels));
  }
  report(detail::fault_of(source), "resize", "source", {source.width, source.height}, source);
  report(detail::fault_of(output), "resize", "output", {output.width, output.height}, output);
  if (detail::overlap(source, output)) {
    refuse("resize: the output overlaps the source");
  }
  return resize_checked(
      detail::tensor_of(output).unsqueeze(0), [&](int64_t) { return detail::tensor_of(source); },
      options);
}

Tensor resize(const Tensor& images, Size size, const ResizeOptions& options) {
  const Tensor out = empty(gray_shape(images, size), {DType::u8, images.device()});
  resize_out(out, images, options);
  return out;
}

Schedule resize_out(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  const Tensor sources = as_gray_or_rgb_batch(images);
  detail::check_output("resize", out, gray_shape(images, size_of_gray(out)), DType::u8);
  return resize_images(as_batch(out.unsqueeze(-1)), sources, options);
}

Tensor resize_batch(const std::vector<Tensor>& images, Size size, const ResizeOptions& options) {
  const Tensor out = empty({std::ssize(images), size.height, size.width},
                           {DType::u8, images.empty() ? Device() : images[0].device()});
  resize_batch_out(out, images, options);
  return out;
}

Schedule resize_batch_out(const Tensor& out, const std::vector<Tensor>& images,
                          const ResizeOptions& options) {
  const bool keeps_channels = out.dim() == 4;
  const Size size = size_of_gray(keeps_channels ? out.permute({0, 3, 1, 2}) : out);
  Dims shape = {std::ssize(images), size.height, size.width};
  if (keeps_channels) {
    shape.push_back(out.size(3));
  }
  detail::check_output("resize", out, shape,
                       keeps_channels ? resized_dtype(out, options.filter) : DType::u8);
  const Tensor to = keeps_channels ? out : out.unsqueeze(-1);
  const auto image_at = [&](int64_t k) {
    return (keeps_channels ? as_batch(images[k]) : as_gray_or_rgb_batch(images[k]))[0];
  };
  for (int64_t k = 0; k < std::ssize(images); ++k) {
    const Tensor& image = images[k];
    if (axis_of_rows(image) != 0) {
      refuse(
          fmt::format("resize: image {} has the shape {} of a batch", k, to_string(image.shape())));
    }
    if (keeps_channels && (image_at(k).size(2) != out.size(3) || image.dtype() != out.dtype())) {
      refuse(fmt::format("resize: image {} is {} of shape {}, but the output has {} channels of {}",
                         k, long_name(image.dtype()), to_string(image.shape()), out.size(3),
                         long_name(out.dtype())));
    }
    check_source(out, image, image_at(k));
    detail::check_picture("resize", "output", to[k]);
  }
  return resize_checked(to, image_at, options);
}

Tensor resize_channels(const Tensor& images, Size size, const ResizeOptions& options) {
  const Tensor out = empty(detail::resized_shape(images, size),
                           {resized_dtype(images, options.filter), images.device()});
  resize_channels_out(out, images, options);
  return out;
}

void resize_channels_out(const Tensor& out, const Tensor& images, const ResizeOptions& options) {
  const int rows = axis_of_rows(images);
  const Size size =
      out.dim() == images.dim() ? Size{out.size(rows + 1), out.size(rows)} : Size{1, 1};
  detail::check_output("resize", out, detail::resized_shape(images, size),
                       resized_dtype(images, options.filter));
  if (rows > 0 || options.premultiply ||
      !detail::run_if_plain(out, images, options.filter, options.schedule)) {
    resize_images(as_batch(out), as_batch(images), options);
  }
}

void check_resize_schedule(const Schedule& schedule) {
  detail::place_resize({}, schedule);
  if (is_only_for_comparing(schedule.kind)) {
    throw Error(ErrorCode::unavailable,
                fmt::format("the schedule {} was made for one size; it is for `calotype compare`",
                            name(schedule.kind)));
  }
}

}  // namespace calotype
