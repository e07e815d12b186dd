#pragma once

#include <cstdint>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/ops/filter.h"

namespace calotype {

/// The kernel indexes with 32 bits, and OpenCV's positions are floats with 24.
inline constexpr int max_image_side = 1 << 24;
inline constexpr int64_t max_image_bytes = INT32_MAX;

struct ResizeOptions {
  Filter filter = Filter::linear;
  /// How an RGB source becomes gray, which happens before the resize.
  LumaWeights luma = cvtcolor_weights;
  Schedule schedule = {};
};

/// Resizes a gray or RGB `source` to fill the gray `output`, which must not overlap it.
/// Returns the schedule that ran.
Schedule resize(const ImageView& source, const MutableImageView& output,
                const ResizeOptions& options = {});

/// Throws what resize() would throw if `schedule` cannot run here.
void check_resize_schedule(const Schedule& schedule);

}  // namespace calotype
