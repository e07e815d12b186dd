#pragma once

#include <cstdint>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/ops/filter.h"
#include "calotype/tensor/tensor.h"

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

struct Size {
  int width = 0;
  int height = 0;
};

/// Resizes uint8 images to gray: (H, W) or (H, W, C) to (height, width), or a batch (N, H, W, C) to
/// (N, height, width). C is 1, or 3 for RGB.
Tensor resize(const Tensor& images, Size size, const ResizeOptions& options = {});

/// Takes the size from `out`, and returns the schedule that ran. It allocates for a size that the
/// thread has not met lately, and to copy a tensor whose rows are not dense.
Schedule resize_out(const Tensor& out, const Tensor& images, const ResizeOptions& options = {});

/// Throws what resize() would throw if `schedule` cannot run here.
void check_resize_schedule(const Schedule& schedule);

namespace detail {

/// resize() for a caller that knows the two not to overlap, although their rows may interleave.
Schedule resize_apart(const ImageView& source, const MutableImageView& output,
                      const ResizeOptions& options);

Schedule choose_resize_schedule(const Schedule& schedule, bool worth_threads);

}  // namespace detail

}  // namespace calotype
