#include "runtime/codecs/exif.h"

#include <cstring>

namespace calotype {

std::optional<int> exif_orientation(std::span<const uint8_t> block) noexcept {
  constexpr size_t prefix_size = 6;
  while (block.size() >= prefix_size && std::memcmp(block.data(), "Exif", 5) == 0) {
    block = block.subspan(prefix_size);
  }
  if (block.size() < 8 || block[0] != block[1] || (block[0] != 'I' && block[0] != 'M')) {
    return std::nullopt;
  }
  const bool big_endian = block[0] == 'M';
  // Gives 0 past the end, which is neither a tag nor an orientation.
  const auto number = [&](uint64_t offset, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size && offset + size <= block.size(); ++i) {
      value = value << 8 | block[offset + (big_endian ? i : size - 1 - i)];
    }
    return value;
  };

  constexpr uint64_t orientation_tag = 0x0112;
  constexpr uint64_t long_type = 4;
  constexpr uint64_t entry_size = 12;
  const uint64_t directory = number(4, 4);
  const uint64_t entries = number(directory, 2);
  for (uint64_t i = 0; i < entries; ++i) {
    const uint64_t entry = directory + 2 + i * entry_size;
    if (number(entry, 2) == orientation_tag) {
      const uint64_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
      return value >= 1 && value <= 8 ? std::optional(static_cast<int>(value)) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace calotype
