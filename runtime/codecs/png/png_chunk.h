#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// A PNG chunk is the size of its data, a name of four letters, the data, and a checksum.
namespace calotype::detail {

/// A chunk's bytes beside its data.
inline constexpr size_t png_chunk_frame = 12;

inline uint32_t big_endian_at(const uint8_t* bytes) {
  return uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

inline std::string_view png_chunk_name(const uint8_t* chunk) {
  return {reinterpret_cast<const char*>(chunk + 4), 4};
}

}  // namespace calotype::detail
