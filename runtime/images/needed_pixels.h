#pragma once

#include "calotype/ops/filter.h"
#include "runtime/codecs/fast_path.h"
#include "runtime/portable/resize_shape.h"

namespace calotype {

/// What a resize reads of a picture as it is stored. `shape` is for the upright one.
NeededPixels needed_pixels(const detail::ResizeShape& shape, Filter filter, int orientation);

}  // namespace calotype
