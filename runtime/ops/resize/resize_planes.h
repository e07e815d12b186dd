#pragma once

#include <span>

#include "calotype/ops/resize.h"
#include "runtime/portable/resize_shape.h"

// Resizes every channel of an image.
namespace calotype::detail {

struct ShapedImage {
  /// (H, W, C) uint8.
  Tensor pixels;
  ResizeShape shape;
};

/// Of resize_channels()'s result. Throws for images or a size that it does not take.
Dims resized_shape(const Tensor& images, Size size);

/// Throws unless `image` is (H, W, C) uint8, on `device`, and of a size that the kernels take.
void check_image(std::string_view caller, const Tensor& image, const Device& device);

/// Resizes each image's channel `channels[c]` into `planes[n][c]`. `planes` is (N, C, height,
/// width), dense and new, and the images have passed check_image(). Returns the schedule that ran.
Schedule resize_planes(const Tensor& planes, std::span<const ShapedImage> images,
                       std::span<const int> channels, const ResizeOptions& options);

}  // namespace calotype::detail
