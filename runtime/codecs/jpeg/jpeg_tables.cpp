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

/// The table for each width is its first symbol plus a narrower table.
void build_skips(const SymbolTable& symbols, SkipTable& skips) {
  constexpr int widest = Skip::index_bits;
  // The table for a width starts at 2 to that power.
  std::array<Skip, 2 << widest> tables{};
  for (int width = 1; width <= widest; ++width) {
    for (size_t index = 0; index < size_t{1} << width;) {
      const Symbol symbol = symbols.find(index << (16 - width));
      const int length = symbol.bits - symbol.size();
      // These two limits keep the sums within a Step's.
      if (symbol.bits == 0 || length > width || symbol.size() > Step::most_bits - widest ||
          (symbol.bits == 1 && !symbol.ends_block())) {
        ++index;
        continue;
      }
      const auto advance =
          static_cast<uint8_t>(symbol.ends_block() ? Step::ends_block : symbol.run() + 1);
      const size_t rests = size_t{1}
                           << (symbol.ends_block() ? 0 : std::max(width - symbol.bits, 0));
      for (const size_t end = index + (size_t{1} << width >> length); index < end; ++index) {
        const Skip rest = tables[rests + (index & (rests - 1))];
        tables[(size_t{1} << width) + index] = {static_cast<uint8_t>(symbol.bits + rest.bits),
                                                static_cast<uint8_t>(advance + rest.advance)};
      }
    }
  }
  std::ranges::transform(std::span(tables).last(skips.size()), skips.begin(),
                         [](Skip skip) { return skip.bits == 0 ? Skip{0, Step::unknown} : skip; });
}

}  // namespace

bool SymbolTable::build(const HuffmanCodes& codes, uint8_t largest_symbol) {
  short_codes_.fill({});
  if (codes.counts.empty()) {
    return false;
  }
  std::ranges::copy(codes.symbols, symbols_.begin());
  int code = 0;
  int number = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    const int count = codes.counts[length - 1];
    offsets_[length] = number - code;
    limits_[length] = code + count;
    if (code + count >= 1 << length) {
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

std::shared_ptr<CodeTables> CodeTables::of(const HuffmanCodes& codes, uint8_t largest_symbol) {
  thread_local std::array<std::shared_ptr<CodeTables>, 8> latest;
  std::vector<uint8_t> key = {largest_symbol};
  key.insert(key.end(), codes.counts.begin(), codes.counts.end());
  key.insert(key.end(), codes.symbols.begin(), codes.symbols.end());
  auto* found =
      std::ranges::find_if(latest, [&](const auto& each) { return each && each->key_ == key; });
  if (found == latest.end()) {
    auto tables = std::make_shared<CodeTables>();
    if (!tables->symbols_.build(codes, largest_symbol)) {
      return nullptr;
    }
    tables->key_ = std::move(key);
    found = &latest.back();
    *found = std::move(tables);
  }
  std::rotate(latest.begin(), found, found + 1);
  return latest.front();
}

const StepTable& CodeTables::steps() {
  if (!steps_) {
    steps_ = std::make_unique_for_overwrite<StepTable>();
    build_steps(symbols_, *steps_);
  }
  return *steps_;
}

const SkipTable& CodeTables::skips() {
  if (!skips_) {
    skips_ = std::make_unique_for_overwrite<SkipTable>();
    build_skips(symbols_, *skips_);
  }
  return *skips_;
}

}  // namespace calotype::detail
