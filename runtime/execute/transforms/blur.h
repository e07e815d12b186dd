#pragma once

#include "runtime/plan/plan.h"

namespace calotype {

/// Beyond it, Pillow's running sums are quicker.
inline constexpr double widest_blur = 50;

/// Adds Pillow's GaussianBlur, with its very bytes. Throws unless the standard deviation is from 0
/// to widest_blur.
void blur(Plan& plan, float deviation);

}  // namespace calotype
