#include "runtime/augment/wide.h"

#include "calotype/tensor/factories.h"
#include "runtime/augment/geometry.h"
#include "runtime/core/option_error.h"
#include "runtime/images/wide_rows.h"
#include "runtime/ops/resize/run.h"

namespace calotype::augment {
namespace {

Tensor cut_wide(const Window& window, const Tensor& picture) {
  const auto [left, top, width, height] = window.region;
  const bool is_colored = window.fill[0] != window.fill[1] || window.fill[0] != window.fill[2];
  const int64_t channels = is_colored ? 3 : picture.size(2);
  const Tensor from = picture.expand({picture.size(0), picture.size(1), channels});
  const Tensor cut = empty({height, width, channels}, DType::u16);
  const auto* const first = from.data<const uint16_t>();
  const std::array strides = {from.stride(0), from.stride(1), from.stride(2)};
  const std::array sides = {static_cast<int>(from.size(0)), static_cast<int>(from.size(1))};
  auto* to = cut.data<uint16_t>();  // NOLINT(misc-const-correctness): it is written through
  for (int y = 0; y < height; ++y) {
    const int row = padded_index(top + y, sides[0], window.mode);
    for (int x = 0; x < width; ++x) {
      const int column = row < 0 ? -1 : padded_index(left + x, sides[1], window.mode);
      for (int64_t c = 0; c < channels; ++c) {
        // A fill of 255 stays white.
        *to++ = column < 0 ? 257 * window.fill[c]
                           : first[row * strides[0] + column * strides[1] + c * strides[2]];
      }
    }
  }
  return cut;
}

Tensor flip_wide(const Flips& flips, const Tensor& picture) {
  const Tensor mirrored = flips.mirror ? picture.flip(1) : picture;
  return flips.upside_down ? mirrored.flip(0) : mirrored;
}

}  // namespace

Tensor run_on_wide(const Plan& plan, Tensor picture, const Schedule& schedule) {
  for (const Operation& operation : plan.operations()) {
    const auto* tint = std::get_if<Tint>(&operation);
    if (const auto* window = std::get_if<Window>(&operation)) {
      picture = cut_wide(*window, picture);
    } else if (const auto* scale = std::get_if<Scale>(&operation)) {
      const Tensor source = picture.contiguous();
      picture = empty({scale->shape.y.count, scale->shape.x.count, source.size(2)}, DType::u16);
      const detail::ResizeJob job{source, scale->shape};
      detail::run_resize(picture.unsqueeze(0), job, scale->filter, schedule);
    } else if (const auto* flips = std::get_if<Flips>(&operation)) {
      picture = flip_wide(*flips, picture);
    } else if (tint != nullptr && tint->kind == Tint::Kind::gray) {
      picture = wide_gray_of(picture, pillow_weights);
    } else {
      throw OptionError(
          "with <depth> 16, the transforms can crop, pad, flip, resize and normalise, but not warp "
          "or change colours; do that on the batch, or give <depth> 8");
    }
  }
  return flip_wide(plan.flips(), picture)
      .expand({plan.height(), plan.width(), plan.channels()})
      .permute({2, 0, 1});
}

}  // namespace calotype::augment
