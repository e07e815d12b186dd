#include "runtime/kernels/orient.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/base/shuffle.h"

namespace calotype {
namespace {

constexpr int tile = 16;
using Bytes = uint8_t __attribute__((vector_size(tile)));

/// a[first], b[first], a[first + 1], b[first + 1], and so on.
template <size_t first>
constexpr uint8_t in_turns(size_t lane) {
  return first + lane / 2 + lane % 2 * tile;
}

void transpose_gray_tile(const ImageView& from, const MutableImageView& to, int left, int top) {
  std::array<Bytes, tile> rows;
  for (int i = 0; i < tile; ++i) {
    std::memcpy(&rows[i], from.row(top + i) + left, tile);
  }
  // Interleaving the upper half with the lower, four times over, is a transpose.
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    std::array<Bytes, tile> mixed;
    for (size_t i = 0; i < tile / 2; ++i) {
      mixed[2 * i] = detail::shuffle<in_turns<0>>(rows[i], rows[i + tile / 2]);
      mixed[2 * i + 1] = detail::shuffle<in_turns<tile / 2>>(rows[i], rows[i + tile / 2]);
    }
    rows = mixed;
  }
  for (int i = 0; i < tile; ++i) {
    std::memcpy(to.row(left + i) + top, &rows[i], tile);
  }
}

template <size_t channels>
void transpose_tile(const ImageView from, const MutableImageView to, int left, int top) {
  const int right = std::min(left + tile, from.width);
  const int bottom = std::min(top + tile, from.height);
  if (channels == 1 && right - left == tile && bottom - top == tile) {
    transpose_gray_tile(from, to, left, top);
    return;
  }
  for (int x = left; x < right; ++x) {
    for (int y = top; y < bottom; ++y) {
      std::memcpy(to.row(x) + y * channels, from.row(y) + x * channels, channels);
    }
  }
}

template <size_t channels>
void transpose(const ImageView& from, const MutableImageView& to) {
  // A band fills whole cache lines of the output before it moves on.
  constexpr int band = 4 * tile;
  for (int band_top = 0; band_top < from.height; band_top += band) {
    for (int left = 0; left < from.width; left += tile) {
      for (int top = band_top; top < std::min(band_top + band, from.height); top += tile) {
        transpose_tile<channels>(from, to, left, top);
      }
    }
  }
}

template <size_t channels>
void mirror(const ImageView from, const MutableImageView to) {
  for (int y = 0; y < from.height; ++y) {
    const uint8_t* in = from.row(y);
    uint8_t* out = to.row(y);
    int x = 0;
    for (uint64_t word = 0; channels == 1 && x + 8 <= from.width; x += 8) {
      std::memcpy(&word, in + from.width - 8 - x, 8);
      word = __builtin_bswap64(word);
      std::memcpy(out + x, &word, 8);
    }
    for (; x < from.width; ++x) {
      std::memcpy(out + x * channels, in + (from.width - 1 - x) * channels, channels);
    }
  }
}

/// For a pixel of 1, 2, 3 or 6 bytes.
template <typename Function>
Function* for_pixel(const ImageView& image, const std::array<Function*, 4>& functions) {
  return functions.at(std::min(image.channels, 4) - 1);
}

}  // namespace

ImageView orient(const ImageView& image, int orientation, ImageBuffer& scratch) {
  // Turning a view upside down is free, so every case is at most one copy.
  ImageView result = image;
  if (orientation == 2 || orientation == 3) {
    const MutableImageView mirrored = scratch.reshape(image.width, image.height, image.channels);
    for_pixel(image, std::array{mirror<1>, mirror<2>, mirror<3>, mirror<6>})(image, mirrored);
    result = mirrored;
  } else if (orientation >= 5) {
    const MutableImageView turned = scratch.reshape(image.height, image.width, image.channels);
    const bool bottom_first = orientation == 6 || orientation == 7;
    for_pixel(image, std::array{transpose<1>, transpose<2>, transpose<3>, transpose<6>})(
        bottom_first ? image.upside_down() : image, turned);
    result = turned;
  }
  const bool flip = orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
  return flip ? result.upside_down() : result;
}

}  // namespace calotype
