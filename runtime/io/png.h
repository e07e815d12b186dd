#pragma once

#include <memory>
#include <vector>

#include "calotype/io/decoder.h"

namespace calotype {

std::unique_ptr<Decoder> open_png(InputFile& file, Luma luma);

/// A PNG file of a gray or RGB image, compressed for speed.
std::vector<uint8_t> encode_png(const ImageView& image);

}  // namespace calotype
