#include "runtime/execute/blob.h"

#include <fmt/core.h>

#include "runtime/execute/executor.h"
#include "runtime/kernels/resize/run.h"
#include "runtime/plan/recipes.h"

namespace calotype {
namespace {

void check_image(const Tensor& image, const Device& device) {
  if (image.dtype() != DType::u8) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("blob takes uint8, not {}", long_name(image.dtype())));
  }
  if (image.dim() != 3 || image.numel() == 0) {
    detail::refuse(fmt::format("blob: the shape {} is not that of an image with pixels",
                               to_string(image.shape())));
  }
  if (image.device() != device) {
    detail::refuse(fmt::format("blob: an image is on {}, and the output on {}",
                               name(image.device()), name(device)));
  }
  detail::check_picture("blob", "image", image);
}

std::vector<Tensor> with_channels(const std::vector<Tensor>& images) {
  if (images.empty()) {
    detail::refuse("blob needs at least one image");
  }
  std::vector<Tensor> shaped;
  for (const Tensor& image : images) {
    check_image(shaped.emplace_back(image.dim() == 2 ? image.unsqueeze(-1) : image),
                images[0].device());
    const int64_t depth = shaped.back().size(2);
    if (depth == 2 || depth > 4 || depth != shaped[0].size(2)) {
      detail::refuse(
          fmt::format("blob: image {} has the shape {}, but all need the same 1, 3 or 4 channels",
                      shaped.size() - 1, to_string(image.shape())));
    }
  }
  return shaped;
}

int narrow(int64_t side) {
  return static_cast<int>(std::clamp<int64_t>(side, INT32_MIN, INT32_MAX));
}

Recipe geometry_of(Size size, const BlobOptions& options) {
  return {.width = narrow(size.width),
          .height = narrow(size.height),
          .fit = options.crop ? Fit::crop : Fit::stretch,
          .preset = Preset::blob};
}

}  // namespace

Dims detail::blob_shape(const std::vector<Tensor>& images, const BlobOptions& options) {
  const Tensor first = with_channels(images)[0];
  const Size size = options.size.value_or(Size{first.size(1), first.size(0)});
  check_recipe(geometry_of(size, options));
  return {std::ssize(images), first.size(2), size.height, size.width};
}

void detail::blob_into(const Tensor& out, const std::vector<Tensor>& images,
                       const BlobOptions& options) {
  check_resize_schedule(options.schedule);
  const auto channels = static_cast<int>(out.size(1));
  Normaliser normaliser{DType::u8, {{Normaliser::Operation::subtract, options.mean}}};
  normaliser.add(Normaliser::Operation::multiply, options.scale);
  const auto format =
      std::make_shared<const OutputFormat>(normaliser, channels, Layout::chw, options.swap_rb);
  std::vector<PlannedPicture> pictures;
  for (const Tensor& image : with_channels(images)) {
    pictures.push_back({Plan({image.size(1), image.size(0)}, channels, format), image});
    frame(pictures.back().plan, geometry_of({out.size(3), out.size(2)}, options));
  }
  execute_batch(pictures, out, options.schedule);
}

Tensor blob(const std::vector<Tensor>& images, const BlobOptions& options) {
  const Dims shape = detail::blob_shape(images, options);
  const Tensor out = empty(shape, {DType::f32, images[0].device()});
  detail::blob_into(out, images, options);
  return out;
}

}  // namespace calotype
