#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

// Expands palette indices into colours.
namespace calotype {

using Palette = std::array<std::array<uint8_t, 3>, 256>;

/// Writes each entry's red, green and blue.
inline void paint(std::span<const uint8_t> entries, const Palette& palette, uint8_t* rgb) {
  for (const uint8_t entry : entries) {
    std::memcpy(rgb, palette[entry].data(), 3);
    rgb += 3;
  }
}

}  // namespace calotype
