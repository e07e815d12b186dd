#include "runtime/kernels/array_files/wav_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

namespace calotype {
namespace {

static_assert(std::endian::native == std::endian::little);

// G.711 stores a sign, a 3-bit exponent and a 4-bit mantissa, with some of the bits inverted.
constexpr int mu_law_bias = 33;
constexpr int a_law_inversion = 0x55;

int16_t from_mu_law(uint8_t code) {
  const int bits = code ^ 0xff;
  const int size = 4 * (((2 * (bits & 15) + mu_law_bias) << (bits >> 4 & 7)) - mu_law_bias);
  return static_cast<int16_t>(bits >= 0x80 ? -size : size);
}

uint8_t to_mu_law(int16_t sample) {
  const unsigned size = std::min(std::abs(sample) / 4 + mu_law_bias, 0x1fff);
  const unsigned exponent = std::bit_width(size) - 6;
  return ((sample < 0 ? 0x80 : 0) | exponent << 4 | (size >> (exponent + 1) & 15)) ^ 0xff;
}

int16_t from_a_law(uint8_t code) {
  const int bits = code ^ a_law_inversion;
  const int exponent = bits >> 4 & 7;
  const int mantissa = 16 * (bits & 15) + 8;
  const int size = exponent == 0 ? mantissa : (mantissa + 256) << (exponent - 1);
  return static_cast<int16_t>(bits >= 0x80 ? size : -size);
}

uint8_t to_a_law(int16_t sample) {
  const unsigned size = std::min(std::abs(sample) / 16, 0x7ff);
  const unsigned exponent = std::bit_width(size >> 4);
  const unsigned mantissa = size >> (std::max(exponent, 1U) - 1) & 15;
  return ((sample < 0 ? 0 : 0x80) | exponent << 4 | mantissa) ^ a_law_inversion;
}

int16_t from_unsigned_byte(uint8_t code) {
  return static_cast<int16_t>((code - 128) * 256);
}

uint8_t to_unsigned_byte(int16_t sample) {
  return (sample >> 8) + 128;
}

/// Copies `count` samples of `Bytes` bytes, which lie `FromStep` and `ToStep` bytes apart.
template <size_t Bytes, size_t FromStep = Bytes, size_t ToStep = Bytes>
void copy_samples(const uint8_t* from, uint8_t* to, size_t count, bool swaps) {
  if (swaps) {
    for (size_t k = 0; k < count; ++k) {
      std::reverse_copy(from + k * FromStep, from + k * FromStep + Bytes, to + k * ToStep);
    }
  } else if (FromStep == ToStep) {
    std::copy_n(from, count * Bytes, to);
  } else {
    for (size_t k = 0; k < count; ++k) {
      std::memcpy(to + k * ToStep, from + k * FromStep, Bytes);
    }
  }
}

/// For samples that are stored as wide as they are used, which is the same work both ways.
void copy_whole_samples(const WavFormat& format, const uint8_t* from, uint8_t* to, size_t bytes) {
  constexpr std::array copiers = {copy_samples<2>, copy_samples<4>, copy_samples<8>};
  const auto copy = copiers.at(format.sample_bytes / 4);
  copy(from, to, bytes / format.sample_bytes, format.is_big_endian());
}

}  // namespace

std::string sample_format_name(const WavFormat& format) {
  if (format.coding == WavCoding::mu_law || format.coding == WavCoding::a_law) {
    return format.coding == WavCoding::mu_law ? "mu-law" : "A-law";
  }
  return fmt::format("{}-bit {}", 8 * format.sample_bytes,
                     format.coding == WavCoding::pcm ? "PCM" : "float");
}

DType sample_dtype(const WavFormat& format) {
  if (format.coding == WavCoding::floats) {
    return format.sample_bytes == 4 ? DType::f32 : DType::f64;
  }
  return format.sample_bytes <= 2 ? DType::i16 : DType::i32;
}

void decode_samples(const WavFormat& format, std::span<const uint8_t> stored, void* samples) {
  auto* const words = static_cast<int16_t*>(samples);
  auto* const bytes = static_cast<uint8_t*>(samples);
  if (format.coding == WavCoding::mu_law) {
    std::ranges::transform(stored, words, from_mu_law);
  } else if (format.coding == WavCoding::a_law) {
    std::ranges::transform(stored, words, from_a_law);
  } else if (format.sample_bytes == 1) {
    std::ranges::transform(stored, words, from_unsigned_byte);
  } else if (format.sample_bytes == 3) {
    const size_t count = stored.size() / 3;
    std::fill_n(bytes, 4 * count, 0);
    copy_samples<3, 3, 4>(stored.data(), bytes + 1, count, format.is_big_endian());
  } else {
    copy_whole_samples(format, stored.data(), bytes, stored.size());
  }
}

void encode_samples(const WavFormat& format, const void* samples, std::span<uint8_t> stored) {
  const auto* const words = static_cast<const int16_t*>(samples);
  const auto* const bytes = static_cast<const uint8_t*>(samples);
  if (format.coding == WavCoding::mu_law) {
    std::transform(words, words + stored.size(), stored.begin(), to_mu_law);
  } else if (format.coding == WavCoding::a_law) {
    std::transform(words, words + stored.size(), stored.begin(), to_a_law);
  } else if (format.sample_bytes == 1) {
    std::transform(words, words + stored.size(), stored.begin(), to_unsigned_byte);
  } else if (format.sample_bytes == 3) {
    copy_samples<3, 4, 3>(bytes + 1, stored.data(), stored.size() / 3, format.is_big_endian());
  } else {
    copy_whole_samples(format, bytes, stored.data(), stored.size());
  }
}

}  // namespace calotype
