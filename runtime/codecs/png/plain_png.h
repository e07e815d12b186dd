#pragma once

#include <array>
#include <optional>
#include <span>

#include "runtime/codecs/fast_path.h"

// The fast path through an ordinary PNG.
namespace calotype::detail {

/// An 8-bit PNG without interlacing, as libpng read its header.
struct PlainPng {
  /// 1 for gray or a palette, 2 with alpha, 3 for RGB, 4 with alpha.
  int pixel_bytes = 1;
  /// Red is the lowest byte.
  std::optional<std::array<uint32_t, 256>> palette;
  /// From the first IDAT chunk to the file's end.
  std::span<const uint8_t> chunks;
  /// For a file with an alpha channel, in place of dropping that.
  bool goes_over_white = false;
};

/// Colour goes to one channel by libpng's rule for a file without gamma. False if
/// the file is for libpng.
bool decode_plain_png(const PlainPng& png, const FastPath& fast);

}  // namespace calotype::detail
