#include "runtime/execute/samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "runtime/base/option_error.h"

namespace calotype {
namespace {

void lay_over(uint32_t ground, uint8_t* samples, size_t pixels, size_t colors) {
  for (size_t k = 0; k < pixels; ++k) {
    const uint32_t alpha = samples[k * (colors + 1) + colors];
    for (size_t c = 0; c < colors; ++c) {
      samples[k * colors + c] = laid_over(samples[k * (colors + 1) + c], alpha, ground);
    }
  }
}

void lay_wide_over(uint32_t ground, uint16_t* samples, size_t pixels, size_t colors) {
  for (size_t k = 0; k < pixels; ++k) {
    const uint32_t alpha = samples[k * (colors + 1) + colors];
    for (size_t c = 0; c < colors; ++c) {
      samples[k * colors + c] =
          (samples[k * (colors + 1) + c] * alpha + ground * (65535 - alpha) + 32767) / 65535;
    }
  }
}

void keep_one_of_equal_channels(uint8_t* samples, size_t pixels, size_t bytes) {
  for (size_t k = 0; k < pixels; ++k) {
    const uint8_t* pixel = samples + 3 * k * bytes;
    if (std::memcmp(pixel, pixel + bytes, 2 * bytes) != 0) {
      throw Error(ErrorCode::bad_data,
                  "has colours and no palette, so its pixels are no labels; save the mask in gray "
                  "or with a palette");
    }
    std::memmove(samples + k * bytes, pixel, bytes);
  }
}

void narrow_indices(uint8_t* samples, size_t pixels) {
  for (size_t k = 0; k < pixels; ++k) {
    uint16_t index = 0;
    std::memcpy(&index, samples + 2 * k, sizeof index);
    if (index > 255) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("has the label {}, which is over 255; {} keeps it", index,
                              option_words("depth", "16")));
    }
    samples[k] = index;
  }
}

}  // namespace

Extras extras_for(const Recipe& recipe) {
  const bool indices = recipe.color == Color::index;
  return {indices, indices || recipe.depth == 16, !indices && recipe.alpha != Alpha::drop,
          recipe.alpha == Alpha::white};
}

bool are_dim(std::span<const uint8_t> high_bytes) {
  return std::ranges::all_of(high_bytes, [](uint8_t high) { return high < 64; });
}

Error lossy_mask(Format format) {
  return {ErrorCode::bad_data,
          fmt::format("is a lossy {}, which invents labels along a mask's edges; read it with {}, "
                      "apply a threshold, and save it as a PNG",
                      name(format), option_words("color", "gray"))};
}

MutableImageView finish_samples(const MutableImageView& decoded, const Recipe& recipe,
                                ImageHeader& header) {
  if (recipe.color == Color::index && header.is_lossy) {
    throw lossy_mask(header.format);
  }
  const size_t pixels = size_t{1} * decoded.width * decoded.height;
  if (header.decoded_channels % 2 == 0) {
    const uint32_t ground = recipe.alpha == Alpha::black ? 0 : 255;
    const size_t colors = --header.decoded_channels;
    header.sample_bytes == 1
        ? lay_over(ground, decoded.data, pixels, colors)
        : lay_wide_over(257 * ground, reinterpret_cast<uint16_t*>(decoded.data), pixels, colors);
  }
  header.is_dim = header.bit_depth == 16 && header.sample_bytes == 1 &&
                  are_dim({decoded.data, pixels * header.decoded_channels});
  if (recipe.color == Color::index && header.decoded_channels == 3) {
    keep_one_of_equal_channels(decoded.data, pixels, header.sample_bytes);
    header.decoded_channels = 1;
  }
  if (header.sample_bytes == 2 && recipe.depth == 8) {
    narrow_indices(decoded.data, pixels);
    header.sample_bytes = 1;
  }
  return {decoded.data, decoded.width, decoded.height, header.pixel_bytes()};
}

}  // namespace calotype
