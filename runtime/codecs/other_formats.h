#pragma once

#include <memory>

#include "runtime/codecs/decoder.h"

// The formats that Calotype reads and never writes. Of an animation or several pages, each gives
// the first.
namespace calotype {

std::unique_ptr<Decoder> open_bmp(InputFile& file, Luma luma);
std::unique_ptr<Decoder> open_gif(InputFile& file, Luma luma);
std::unique_ptr<Decoder> open_tiff(InputFile& file, Luma luma);
std::unique_ptr<Decoder> open_webp(InputFile& file, Luma luma);

}  // namespace calotype
