#pragma once

#include <string_view>

#include "calotype/ops/resize.h"

// What the resize's public functions, and others that resize, require of their arguments.
namespace calotype::detail {

/// Of resize_channels()'s result. Throws for images or a size that it does not take.
Dims resized_shape(const Tensor& images, Size size);

/// Throws unless the (H, W, C) image has pixels, and a size that the kernels take.
void check_picture(std::string_view caller, std::string_view role, const Tensor& image);

}  // namespace calotype::detail
