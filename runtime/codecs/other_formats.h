#pragma once

#include <memory>

#include "runtime/codecs/decoder.h"

// The formats that Calotype reads and never writes. Of an animation or several pages, each gives
// the first.
namespace calotype {

std::unique_ptr<Decoder> open_avif(ByteReader& file, Luma luma);
std::unique_ptr<Decoder> open_bmp(ByteReader& file, Luma luma);
std::unique_ptr<Decoder> open_gif(ByteReader& file, Luma luma);
std::unique_ptr<Decoder> open_pnm(ByteReader& file, Luma luma);
std::unique_ptr<Decoder> open_tiff(ByteReader& file, Luma luma);
std::unique_ptr<Decoder> open_webp(ByteReader& file, Luma luma);

}  // namespace calotype
