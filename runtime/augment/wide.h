#pragma once

#include "calotype/tensor/tensor.h"
#include "runtime/augment/plan.h"

// A plan's operations on 16-bit samples.
namespace calotype::augment {

/// `picture` is (H, W, C) uint16, and the result (C, H, W) with any strides, flipped and with the
/// plan's channels. Throws ErrorCode::invalid_argument for a warp or a change of colour.
Tensor run_on_wide(const Plan& plan, Tensor picture, const Schedule& schedule);

}  // namespace calotype::augment
