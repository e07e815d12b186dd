#pragma once

#include <memory>
#include <vector>

#include "runtime/codecs/decoder.h"

// Opens and writes PNG files.
namespace calotype {

std::unique_ptr<Decoder> open_png(ByteReader& file, Luma luma);

/// A PNG file of a gray or RGB image, compressed for speed.
std::vector<uint8_t> encode_png(const ImageView& image);

/// Whether `other` holds all that a file from encode_png() does, and nothing else. The compressed
/// bytes may change with the release and the CPU.
bool differs_only_in_compression(const std::filesystem::path& other,
                                 const std::filesystem::path& encoded);

}  // namespace calotype
