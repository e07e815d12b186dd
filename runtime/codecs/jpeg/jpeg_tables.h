#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>
#include "runtime/codecs/jpeg/jpeg_bits.h"
#include "runtime/codecs/jpeg/jpeg_markers.h"

// The lookup tables for a JPEG's Huffman codes. Each code stands for a run of zeros and a size, and
// is followed by that many bits of the value.
namespace calotype::detail {

struct Symbol {
  /// Of the code and its value together. 0 if there is no such code.
  uint8_t bits = 0;
  uint8_t run_and_size = 0;

  [[nodiscard]] int run() const { return run_and_size >> 4; }
  [[nodiscard]] int size() const { return run_and_size & 15; }
  [[nodiscard]] bool ends_block() const { return size() == 0 && run() != 15; }
};

/// Finds one symbol at a time.
class SymbolTable {
 public:
  static constexpr int index_bits = 10;

  /// False for codes that libjpeg refuses.
  [[nodiscard]] bool build(const HuffmanCodes& codes, uint8_t largest_symbol);

  /// Nothing for a code longer than the index.
  [[nodiscard]] Symbol short_code(size_t index) const { return short_codes_[index]; }

  [[nodiscard]] Symbol find(size_t next_16_bits) const {
    const Symbol symbol = short_codes_[next_16_bits >> (16 - index_bits)];
    return symbol.bits != 0 ? symbol : long_code(next_16_bits);
  }

  /// The first code that is too large for that length, and what turns a code into its number.
  [[nodiscard]] int limit(int length) const { return limits_[length]; }
  [[nodiscard]] int offset(int length) const { return offsets_[length]; }
  /// By number.
  [[nodiscard]] std::span<const uint8_t> symbols() const {
    return std::span(symbols_).first(limit(16) + offset(16));
  }

 private:
  [[nodiscard]] Symbol long_code(size_t next_16_bits) const;

  std::array<Symbol, 1 << index_bits> short_codes_;
  std::array<int, 17> limits_;
  std::array<int, 17> offsets_;
  std::array<uint8_t, 256> symbols_;
};

/// One or two AC coefficients, found by one lookup. The first lies wholly within the index. Of the
/// last, only the code and the sign do, so its value needs a mask and a sum, but no branch.
struct Step {
  /// Three fit between two refills.
  static constexpr int most_bits = 18;
  /// Added to `advance` if the last symbol ends the block.
  static constexpr int ends_block = 128;
  /// The `advance` where the index does not settle even one symbol.
  static constexpr int unknown = 64;

  uint8_t bits;
  /// In zigzag order, to the last coefficient.
  uint8_t advance;
  /// A step with one symbol has a zero here, in a place that is still zero.
  uint8_t first_advance;
  int8_t first_value;
  /// The last value is the step's bits under `mask`, plus `base`.
  uint16_t mask;
  int16_t base;
};

using StepTable = std::array<Step, 1 << SymbolTable::index_bits>;

/// Any number of AC coefficients that are passed over by one lookup. The members are as in a Step.
struct Skip {
  static constexpr int index_bits = 11;

  uint8_t bits;
  uint8_t advance;
};

using SkipTable = std::array<Skip, 1 << Skip::index_bits>;

/// One table of codes in all its forms. The larger two are made when they are first asked for.
class CodeTables {
 public:
  /// Most files have the standard's codes, so each thread keeps its latest tables. Null for codes
  /// that libjpeg refuses.
  static std::shared_ptr<CodeTables> of(const HuffmanCodes& codes, uint8_t largest_symbol);

  [[nodiscard]] const SymbolTable& symbols() const { return symbols_; }
  [[nodiscard]] const StepTable& steps();
  [[nodiscard]] const SkipTable& skips();

 private:
  /// The largest symbol, the counts and the symbols.
  std::vector<uint8_t> key_;
  SymbolTable symbols_;
  std::unique_ptr<StepTable> steps_;
  std::unique_ptr<SkipTable> skips_;
};

/// `bits` ends with the `size` bits of a value.
inline int value_of(uint64_t bits, int size) {
  const int mask = (1 << size) - 1;
  const int value = static_cast<int>(bits & mask);
  return value - (mask & ((value - (mask >> 1) - 1) >> 31));
}

/// Reads a block's difference from the DC coefficient before. False for no code, or a sum past 16
/// bits.
[[gnu::always_inline]] inline bool add_dc_difference(const SymbolTable& codes, BitReader& reader,
                                                     int& last_dc) {
  reader.refill();
  const Symbol symbol = codes.find(reader.peek(16));
  last_dc += value_of(reader.peek(symbol.bits), symbol.size());
  reader.drop(symbol.bits);
  return symbol.bits != 0 && last_dc == static_cast<int16_t>(last_dc);
}

}  // namespace calotype::detail
