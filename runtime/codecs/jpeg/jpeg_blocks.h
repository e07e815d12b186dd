#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/codecs/jpeg/jpeg_markers.h"
#include "runtime/portable/jpeg_layout.h"

// Where the entropy decoders put coefficients.
namespace calotype::detail {

/// For each place in zigzag order, the offset of its half from the block's first.
inline constexpr auto half_offsets = [] {
  std::array<uint16_t, 64> offsets{};
  for (size_t place = 0; place < offsets.size(); ++place) {
    const int half = half_for(unzigzag.at(place) / 8, unzigzag.at(place) % 8);
    offsets.at(place) = static_cast<uint16_t>(half / 2 * 2 * blocks_per_group + half % 2);
  }
  return offsets;
}();

/// One component's blocks of a run of MCUs, laid out as jpeg_layout.h says. They must hold zeros.
struct BlockRows {
  /// Null to pass over the blocks.
  int16_t* first = nullptr;
  /// From one row of an MCU's blocks to the next.
  ptrdiff_t stride = 0;
  /// False if only each block's first coefficient is needed.
  bool needs_ac = false;

  [[nodiscard]] int16_t* block(size_t column, ptrdiff_t row) const {
    return first + row * stride +
           2 * (column / blocks_per_group * blocks_per_group * words_per_block +
                column % blocks_per_group);
  }
};

/// For each component.
using McuBlocks = std::array<BlockRows, 3>;

}  // namespace calotype::detail
