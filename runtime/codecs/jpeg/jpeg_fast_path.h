#pragma once

#include <cstdint>
#include <span>

#include "runtime/codecs/fast_path.h"

// The fast path through a JPEG. docs/internals/decoding.md walks through it.
namespace calotype::detail {

/// Decodes the needed pixels of a gray or YCbCr file, with sides that are 1, 2, 4 or 8 times
/// shorter: the luma for one channel, and RGB for three. Returns `library` if the file is for
/// libjpeg.
DecodePath decode_jpeg(std::span<const uint8_t> file, int reduction, const FastPath& fast);

}  // namespace calotype::detail
