#pragma once

#include <array>

// How the entropy decoder hands coefficients to the generator jpeg_blocks, which includes this file
// too. Blocks come in groups. A group is [word][block], so that a vector holds one word of many
// blocks, and a word holds the two coefficients of a column that the transform multiplies together.
namespace calotype::detail {

inline constexpr int blocks_per_group = 16;
inline constexpr int words_per_block = 32;

/// The frequencies in the low and the high half of each of a column's four words.
inline constexpr std::array<std::array<int, 2>, 4> paired_frequencies = {
    {{0, 4}, {2, 6}, {1, 3}, {5, 7}}};

/// Which of a block's 64 halves holds the coefficient.
constexpr int half_for(int row, int column) {
  int place = 0;
  while (paired_frequencies.at(place / 2).at(place % 2) != row) {
    ++place;
  }
  return 8 * column + place;
}

}  // namespace calotype::detail
