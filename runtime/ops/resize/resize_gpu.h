#pragma once

#include <memory>
#include <span>

#include "calotype/ops/resize.h"
#include "runtime/portable/resize_shape.h"

// Resizes a batch of images on a GPU.
namespace calotype::detail {

struct GpuTaps;

/// One image of a batch: on the device, with its weights worked out.
struct GpuImage {
  /// (H, W, C), with dense rows.
  Tensor pixels;
  LumaWeights luma;
  std::shared_ptr<const GpuTaps> taps;
};

/// `image` is (H, W, C), on the host or on `device`, and has passed resize's checks.
GpuImage make_gpu_image(const Tensor& image, const ResizeShape& shape, const ResizeOptions& options,
                        const Device& device);

/// Resizes images of one filter and output size in one launch. `out` is (N, height, width), on the
/// host or on their device.
Schedule resize_on_gpu(const Tensor& out, std::span<const GpuImage> images);

}  // namespace calotype::detail
