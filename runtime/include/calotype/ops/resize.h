#pragma once

#include <cstdint>
#include <vector>

#include "calotype/core/api.h"
#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/ops/filter.h"
#include "calotype/tensor/tensor.h"

// Resizes images.
namespace calotype {

struct ResizeOptions {
  Filter filter = Filter::linear;
  /// How an RGB source becomes gray, which happens before the resize.
  LumaWeights luma = cvtcolor_weights;
  Schedule schedule = {};
  /// For 2 or 4 channels with the alpha last: weighs the colours by their alpha, as Pillow does.
  bool premultiply = false;
};

/// Resizes `source` to fill `output`, which must not overlap it. The output has the source's
/// channels, or one channel for the gray of an RGB source. Returns the schedule that ran.
CALOTYPE_API Schedule resize(const ImageView& source, const MutableImageView& output,
                             const ResizeOptions& options = {});

/// Resizes uint8 images to gray: (H, W) or (H, W, C) to (height, width), or a batch (N, H, W, C) to
/// (N, height, width). C is 1, or 3 for RGB.
CALOTYPE_API Tensor resize(const Tensor& images, Size size, const ResizeOptions& options = {});

/// The same for images of mixed sizes and channels. On a GPU a batch is one launch.
CALOTYPE_API Tensor resize_batch(const std::vector<Tensor>& images, Size size,
                                 const ResizeOptions& options = {});

/// These take the size from `out`, and return the schedule that ran. With an `out` of (N, H, W, C),
/// resize_batch_out() keeps the images' channels and type, as resize_channels() does.
CALOTYPE_API Schedule resize_out(const Tensor& out, const Tensor& images,
                                 const ResizeOptions& options = {});
CALOTYPE_API Schedule resize_batch_out(const Tensor& out, const std::vector<Tensor>& images,
                                       const ResizeOptions& options = {});

/// Resizes each channel by itself, as OpenCV does: (H, W), (H, W, C) or (N, H, W, C) keeps its
/// form. It takes uint8, uint16 and float32, and with a nearest filter any type.
CALOTYPE_API Tensor resize_channels(const Tensor& images, Size size,
                                    const ResizeOptions& options = {});
CALOTYPE_API void resize_channels_out(const Tensor& out, const Tensor& images,
                                      const ResizeOptions& options = {});

/// Throws unless `schedule` can resize pictures of every size here.
CALOTYPE_API void check_resize_schedule(const Schedule& schedule);

}  // namespace calotype
