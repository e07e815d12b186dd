#include "calotype/dataset/blob.h"

#include <fmt/core.h>

#include <numeric>

#include "runtime/images/framing.h"
#include "runtime/images/normaliser.h"
#include "runtime/images/recipe_rules.h"
#include "runtime/ops/pack.h"
#include "runtime/ops/resize/resize_planes.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype {
namespace {

std::vector<detail::ShapedImage> with_channels(const std::vector<Tensor>& images) {
  if (images.empty()) {
    detail::refuse("blob needs at least one image");
  }
  std::vector<detail::ShapedImage> shaped;
  for (const Tensor& image : images) {
    shaped.push_back({image.dim() == 2 ? image.unsqueeze(-1) : image, {}});
    detail::check_image("blob", shaped.back().pixels, images[0].device());
    const int64_t depth = shaped.back().pixels.size(2);
    if (depth == 2 || depth > 4 || depth != shaped[0].pixels.size(2)) {
      detail::refuse(
          fmt::format("blob: image {} has the shape {}, but all need the same 1, 3 or 4 channels",
                      shaped.size() - 1, to_string(image.shape())));
    }
  }
  return shaped;
}

}  // namespace

Tensor blob(const std::vector<Tensor>& images, const BlobOptions& options) {
  std::vector<detail::ShapedImage> shaped = with_channels(images);
  const Tensor& first = shaped[0].pixels;
  const auto [width, height] = options.size.value_or(Size{first.size(1), first.size(0)});
  const auto narrow = [](int64_t side) {
    return static_cast<int>(std::clamp<int64_t>(side, INT32_MIN, INT32_MAX));
  };
  const Recipe geometry{.width = narrow(width),
                        .height = narrow(height),
                        .fit = options.crop ? Fit::crop : Fit::stretch,
                        .preset = Preset::blob};
  check_recipe(geometry);
  for (detail::ShapedImage& image : shaped) {
    image.shape = frame(geometry, narrow(image.pixels.size(1)), narrow(image.pixels.size(0))).shape;
  }
  const int64_t count = std::ssize(shaped);
  const int64_t depth = first.size(2);
  std::vector<int> channels(depth);
  std::iota(channels.begin(), channels.end(), 0);
  if (options.swap_rb && depth > 1) {
    std::swap(channels[0], channels[2]);
  }
  const Tensor planes = empty({count, depth, height, width}, {DType::u8, first.device()});
  const Schedule ran =
      detail::resize_planes(planes, shaped, channels, {.schedule = options.schedule});
  const Tensor out = empty(planes.shape(), {DType::f32, first.device()});
  const Normaliser normaliser{Normaliser::Rule::subtract_first, static_cast<int>(depth),
                              options.scale, options.mean};
  // Bytes that a GPU made for the host become floats on the host: a quarter of the download.
  detail::pack(out.view({count, depth, -1}), planes.view({count, depth, -1}),
               normaliser.table(DType::f32).to(first.device()),
               device_for(ran.kind).is_cpu() ? ran : Schedule());
  return out;
}

}  // namespace calotype
