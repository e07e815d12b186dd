#pragma once

#include "calotype/core/image.h"
#include "runtime/base/image_buffer.h"

// Turns a photo upright.
namespace calotype {

/// The upright picture of a gray or RGB image, of 8 or 16 bits, with EXIF `orientation` 1 to 8. The
/// result points into `image` or into `scratch`.
ImageView orient(const ImageView& image, int orientation, ImageBuffer& scratch);

}  // namespace calotype
