#include "runtime/codecs/jpeg/jpeg_tables.h"

#include <algorithm>

namespace calotype::detail {
namespace {

constexpr int index_bits = SymbolTable::index_bits;

Symbol symbol_of(int length, uint8_t run_and_size) {
  return {static_cast<uint8_t>(length + (run_and_size & 15)), run_and_size};
}

/// How many bits of the index a symbol needs: its code, and its value's sign.
int bits_to_settle(Symbol symbol) {
  return symbol.bits == 0 ? index_bits + 1 : symbol.bits - std::max(symbol.size() - 1, 0);
}

Step single_step(Symbol symbol, size_t index) {
  const int settled_by = bits_to_settle(symbol);
  if (settled_by > index_bits || symbol.bits > Step::most_bits) {
    return {0, Step::unknown, 1, 0, 0, 0};
  }
  const int mask = (1 << symbol.size()) - 1;
  const bool positive = (index >> (index_bits - settled_by) & 1) != 0;
  return {symbol.bits,
          static_cast<uint8_t>(symbol.ends_block() ? Step::ends_block : symbol.run() + 1),
          1,
          0,
          static_cast<uint16_t>(mask),
          static_cast<int16_t>(positive ? 0 : -mask)};
}

}  // namespace

bool SymbolTable::build(const HuffmanCodes& codes, uint8_t largest_symbol) {
  short_codes_.fill({});
  symbols_ = codes.symbols;
  int code = 0;
  int number = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    const int count = codes.counts[length - 1];
    offsets_[length] = number - code;
    limits_[length] = code + count;
    if (code + count >= 1 << length || number + count > std::ssize(symbols_)) {
      return false;
    }
    for (; code < limits_[length]; ++code, ++number) {
      if (symbols_[number] > largest_symbol) {
        return false;
      }
      if (const int spare = index_bits - length; spare >= 0) {
        std::fill_n(&short_codes_[code << spare], 1 << spare, symbol_of(length, symbols_[number]));
      }
    }
  }
  return true;
}

Symbol SymbolTable::long_code(size_t next_16_bits) const {
  for (int length = index_bits + 1; length <= 16; ++length) {
    if (const auto code = static_cast<int>(next_16_bits >> (16 - length)); code < limits_[length]) {
      return symbol_of(length, symbols_[code + offsets_[length]]);
    }
  }
  return {};
}

void build_steps(const SymbolTable& symbols, StepTable& steps) {
  StepTable singles;
  for (size_t index = 0; index < singles.size(); ++index) {
    singles[index] = single_step(symbols.short_code(index), index);
  }
  steps = singles;
  for (size_t index = 0; index < steps.size(); ++index) {
    const Symbol first = symbols.short_code(index);
    const int spare = index_bits - first.bits;
    if (first.bits == 0 || spare <= 0 || first.ends_block() || first.size() > 7) {
      continue;
    }
    const size_t rest = (index << first.bits) % steps.size();
    const Step last = singles[rest];
    if (bits_to_settle(symbols.short_code(rest)) <= spare && last.advance != Step::unknown &&
        first.bits + last.bits <= Step::most_bits) {
      steps[index] = {static_cast<uint8_t>(first.bits + last.bits),
                      static_cast<uint8_t>(first.run() + 1 + last.advance),
                      static_cast<uint8_t>(first.run() + 1),
                      static_cast<int8_t>(value_of(index >> spare, first.size())),
                      last.mask,
                      last.base};
    }
  }
}

}  // namespace calotype::detail
