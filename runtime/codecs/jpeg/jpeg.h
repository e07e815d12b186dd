#pragma once

#include <memory>
#include <vector>

#include "runtime/codecs/decoder.h"

// Opens and writes JPEG files.
namespace calotype {

inline constexpr int max_jpeg_side = 65500;

std::unique_ptr<Decoder> open_jpeg(ByteReader& file, Luma luma, Wanted wanted);

/// A baseline JPEG file of a gray or RGB image. `quality` is 1 to 100.
std::vector<uint8_t> encode_jpeg(const ImageView& image, int quality);

}  // namespace calotype
