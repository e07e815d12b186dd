#include "runtime/images/blob.h"

#include <fmt/core.h>

#include "runtime/images/framing.h"
#include "runtime/images/normaliser.h"
#include "runtime/images/recipe_rules.h"
#include "runtime/ops/pack.h"
#include "runtime/ops/resize/checks.h"
#include "runtime/ops/resize/run.h"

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

std::vector<detail::ResizeJob> with_channels(const std::vector<Tensor>& images) {
  if (images.empty()) {
    detail::refuse("blob needs at least one image");
  }
  std::vector<detail::ResizeJob> shaped;
  for (const Tensor& image : images) {
    shaped.push_back({image.dim() == 2 ? image.unsqueeze(-1) : image, {}});
    check_image(shaped.back().source, images[0].device());
    const int64_t depth = shaped.back().source.size(2);
    if (depth == 2 || depth > 4 || depth != shaped[0].source.size(2)) {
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
  const Tensor first = with_channels(images)[0].source;
  const Size size = options.size.value_or(Size{first.size(1), first.size(0)});
  check_recipe(geometry_of(size, options));
  return {std::ssize(images), first.size(2), size.height, size.width};
}

void detail::blob_into(const Tensor& out, const std::vector<Tensor>& images,
                       const BlobOptions& options) {
  const int64_t count = out.size(0);
  const int64_t depth = out.size(1);
  const int64_t height = out.size(2);
  const int64_t width = out.size(3);
  const Recipe geometry = geometry_of({width, height}, options);
  std::vector<ResizeJob> shaped = with_channels(images);
  for (ResizeJob& image : shaped) {
    image.shape = frame(geometry, narrow(image.source.size(1)), narrow(image.source.size(0))).shape;
  }
  const Device device = out.device();
  check_resize_schedule(options.schedule);
  // The CPU resizes interleaved channels fastest, and a GPU packs planes.
  const Tensor bytes = device.is_cpu()
                           ? empty({count, height, width, depth}, DType::u8).permute({0, 3, 1, 2})
                           : empty({count, depth, height, width}, {DType::u8, device});
  const Schedule ran = detail::run_resize(
      bytes.permute({0, 2, 3, 1}), [&](int64_t k) { return shaped[k]; }, Filter::linear,
      options.schedule);
  const Normaliser normaliser{Normaliser::Rule::subtract_first, static_cast<int>(depth),
                              options.scale, options.mean};
  const Tensor table = normaliser.table(DType::f32).to(device);
  const auto pack_channels = [&](int64_t begin, int64_t end, bool reversed) {
    const auto part_of = [&](const Tensor& all) {
      return all.view({count, depth, -1}).slice(1, begin, end);
    };
    // Bytes that a GPU made for the host become floats on the host: a quarter of the download.
    detail::pack(part_of(out), reversed ? part_of(bytes).flip(1) : part_of(bytes),
                 table.slice(0, begin, end), device_for(ran.kind).is_cpu() ? ran : Schedule());
  };
  pack_channels(0, std::min<int64_t>(depth, 3), options.swap_rb);
  if (depth == 4) {
    pack_channels(3, 4, false);
  }
}

Tensor blob(const std::vector<Tensor>& images, const BlobOptions& options) {
  const Dims shape = detail::blob_shape(images, options);
  const Tensor out = empty(shape, {DType::f32, images[0].device()});
  detail::blob_into(out, images, options);
  return out;
}

}  // namespace calotype
