#pragma once

#include <span>

#include "runtime/base/files/byte_source.h"

// Unpacks Deflate64, which Windows writes into large zips, and which none of our libraries reads.
namespace calotype {

/// Stops once `bytes` is full. Returns how many it filled: fewer if the stream ends or is damaged.
size_t inflate64(ByteSource& packed, std::span<uint8_t> bytes);

}  // namespace calotype
