#pragma once

#include "calotype/tensor/tensor.h"

// Premultiplied alpha, for (H, W, C) images whose last of 2 or 4 channels is the alpha.
namespace calotype::detail {

Tensor multiplied_by_alpha(const Tensor& image);
Tensor divided_by_alpha(const Tensor& image);

}  // namespace calotype::detail
