#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

// Expands palette indices into colours.
namespace calotype {

using Palette = std::array<std::array<uint8_t, 4>, 256>;

/// Writes each entry itself for one channel. Otherwise its red, green and blue, and then its alpha.
inline void paint(std::span<const uint8_t> entries, const Palette& palette, int channels,
                  uint8_t* to) {
  if (channels == 1) {
    std::memcpy(to, entries.data(), entries.size());
    return;
  }
  for (const uint8_t entry : entries) {
    channels == 3 ? std::memcpy(to, palette[entry].data(), 3)
                  : std::memcpy(to, palette[entry].data(), 4);
    to += channels;
  }
}

/// Value number `k` of a row that has `bits` for each, up to 8, with the first in the high bits.
inline uint8_t packed_value(const uint8_t* row, size_t k, int bits) {
  return row[k * bits / 8] >> (8 - bits - k * bits % 8) & ((1 << bits) - 1);
}

}  // namespace calotype
