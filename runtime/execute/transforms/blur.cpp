#include "runtime/execute/transforms/blur.h"

#include <cmath>

#include "runtime/execute/operations.h"
#include "runtime/execute/transforms/family.h"

namespace calotype {
namespace {

constexpr int box_passes = 3;

/// A box whose ends take a part of one more pixel, so that its passes have the Gaussian's variance
/// (Gwosdek and others, 2011). Floats and doubles stand where Pillow has them.
struct Box {
  explicit Box(float deviation) {
    const float variance = deviation * deviation / box_passes;
    const auto length = static_cast<float>(std::sqrt(12.0 * variance + 1));
    const auto whole = static_cast<float>(std::floor((length - 1.0) / 2));
    const float part = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) /
                       (6 * (variance - (whole + 1) * (whole + 1)));
    radius = static_cast<int32_t>(whole + part);
    weight = static_cast<uint32_t>(0x1p24F / ((whole + part) * 2 + 1));
    end_weight = ((1U << 24) - (2 * radius + 1) * weight) / 2;
  }

  int32_t radius;
  uint32_t weight;
  uint32_t end_weight;
};

void blur_once(const Box& box, bool is_vertical, Workspace& workspace) {
  static const Variants kernel = variants_of("box_blur", "u8", "");
  const int width = workspace.picture().width;
  const int height = workspace.picture().height;
  const int across = is_vertical ? 0 : box.radius + 1;
  const int down = is_vertical ? box.radius + 1 : 0;
  perform(Crop{{-across, -down, width + 2 * across, height + 2 * down}, {}, PaddingMode::edge},
          workspace);
  const Pixels from = workspace.dense_bytes();
  const Pixels to = workspace.next(from.width, height, from.channels);
  const auto step = static_cast<int32_t>(is_vertical ? from.stride : from.channels);
  const int64_t count = in_whole_blocks(to.stride * height - int64_t{2} * across * to.channels);
  const detail::Buffer bytes(from.data, {{count + int64_t{2} * (box.radius + 1) * step, 1}});
  workspace.run(kernel, bytes.raw(), &step, &box.radius, &box.weight, &box.end_weight,
                detail::Buffer(to.data, {{count, 1}}).raw());
  workspace.show(to.part({0, 0, width, height}));
}

}  // namespace

void blur(Plan& plan, float deviation) {
  require_that(deviation >= 0 && deviation <= widest_blur && plan.width() <= 1 << 21,
               "the blur or the picture is too wide");
  plan.adjust([box = Box(deviation)](Workspace& workspace) {
    for (int pass = 0; pass < 2 * box_passes; ++pass) {
      blur_once(box, pass >= box_passes, workspace);
    }
  });
}

}  // namespace calotype
