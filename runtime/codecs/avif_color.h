#pragma once

#include <avif/avif.h>

#include "calotype/core/image.h"

// Turns a decoded AVIF's planes into RGB.
namespace calotype {

/// Gives the pixels of libavif with libyuv, which Pillow's wheels hold. A libavif without libyuv,
/// such as conda-forge's, rounds another way. `pixels` has the image's size, and three or four
/// channels. Returns false for a rare kind of colour, which it leaves alone.
bool convert_as_libyuv(const avifImage& image, const MutableImageView& pixels);

}  // namespace calotype
