#pragma once

#include "calotype/io/fast/fast_path.h"
#include "calotype/ops/filter.h"
#include "calotype/ops/resize_shape.h"

namespace calotype {

/// What a resize reads of a picture as it is stored. `shape` is for the upright one.
NeededPixels needed_pixels(const detail::ResizeShape& shape, Filter filter, int orientation);

}  // namespace calotype
