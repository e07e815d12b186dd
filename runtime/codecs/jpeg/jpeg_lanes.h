#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "runtime/codecs/jpeg/jpeg_blocks.h"
#include "runtime/codecs/jpeg/jpeg_tables.h"

// Huffman decoding of 64 parts of a baseline scan at once, with AVX-512. Each lane assumes that an
// MCU begins where it starts. jpeg_guesses.h finds out which of the results are right.
namespace calotype::detail {

inline constexpr int lane_count = 64;

/// The tables of one block of an MCU.
struct BlockCodes {
  const SymbolTable* dc;
  const SymbolTable* ac;
};

/// A scan's codes, small enough for vector registers, since a gather would cost more than all the
/// rest of a step. A lane's *state* is twice its block's number in the MCU, plus 1 after the DC.
struct alignas(64) LaneCodes {
  using Words = std::array<uint16_t, 32>;

  /// False for more than four tables, or more symbols than JPEG's baseline has.
  [[nodiscard]] bool build(std::span<const BlockCodes> mcu);

  /// By state.
  Words table{};
  Words state_after_block{};
  /// The least 16 bits that begin with a code longer than 4, 8 and 12 bits, and with no code.
  std::array<Words, 4> coarse_limits{};
  /// By table + 4 * quarter: the same for the three lengths inside that quarter.
  std::array<Words, 3> fine_limits{};
  /// By table + 4 * quarter + 16 * length within it.
  std::array<uint16_t, 64> lengths{};
  std::array<uint16_t, 64> offsets{};
  /// By code + offset. Every symbol that ends a block is 0.
  std::array<uint8_t, 384> symbols{};
};

/// What one lane decoded: a place and a value for each symbol.
struct alignas(64) Lane {
  static constexpr int most_symbols = 4608;
  /// Added to the place of a symbol that has no code, or lies past its block.
  static constexpr int faulty = 0x80;
  /// Vectors are written and read whole.
  static constexpr int spare = 64;

  std::array<int16_t, most_symbols + spare> values;
  std::array<uint8_t, most_symbols + spare> places;
  /// For each block that it began: the first symbol, and the first bit, counted from `start`.
  std::array<uint16_t, most_symbols / 2 + spare> block_symbols;
  std::array<uint16_t, most_symbols / 2 + spare> block_bits;
  int symbols;
  int blocks;
  /// In bytes of the scan.
  uint32_t start;
  uint32_t end;
};

using Lanes = std::array<Lane, lane_count>;

/// Whether this CPU has the shuffles of Ice Lake and Zen 4. The other functions need them.
bool has_lane_instructions();

/// Decodes each lane from its start until most have passed their end. The first lane also leaves
/// out `skipped_bits`. Eight zeros must follow the scan.
void decode_lanes(const LaneCodes& codes, std::span<const uint8_t> scan, int skipped_bits,
                  Lanes& lanes);

/// Whether one of the lane's symbols from `first` up to `end` is faulty.
bool has_fault(const Lane& lane, int first, int end);

/// Writes `count` of the lane's blocks to a row, from `column` on. `blocks` has their numbers. The
/// DC is left as a difference.
void spread_blocks(const Lane& lane, const int* blocks, int count, const BlockRows& to, int column,
                   int row);

}  // namespace calotype::detail
