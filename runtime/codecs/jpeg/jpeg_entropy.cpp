#include "runtime/codecs/jpeg/jpeg_entropy.h"

#include <algorithm>

namespace calotype::detail {
namespace {

constexpr size_t last_place = 63;

[[gnu::always_inline]] inline void put(int16_t* block, size_t place, int64_t value) {
  block[half_offsets[place]] = static_cast<int16_t>(value);
}

[[gnu::always_inline]] inline void take(const Step& step, BitReader& reader, int16_t* block,
                                        size_t place) {
  const uint64_t bits = step.bits;
  const size_t last = place + step.advance;
  const auto value = static_cast<uint16_t>((reader.peek(bits) & step.mask) + step.base);
  put(block, place + step.first_advance, step.first_value);
  put(block, last, value);
  reader.drop(bits);
}

[[gnu::always_inline]] inline void take(const Skip& skip, BitReader& reader, int16_t* /*block*/,
                                        size_t /*place*/) {
  reader.drop(skip.bits);
}

/// Takes a step that ends with the end of the block. After a value in the last place, what looks
/// like a further symbol is the next block's.
[[gnu::always_inline]] inline bool take_ending(const Step& step, BitReader& reader, int16_t* block,
                                               size_t place) {
  if (step.advance < Step::ends_block || place + step.first_advance >= last_place) [[unlikely]] {
    return false;
  }
  put(block, place + step.first_advance, step.first_value);
  reader.drop(step.bits);
  return true;
}

[[gnu::always_inline]] inline bool take_ending(const Skip& skip, BitReader& reader,
                                               int16_t* /*block*/, size_t place) {
  if (skip.advance < Step::ends_block || place + skip.advance >= Step::ends_block + last_place)
      [[unlikely]] {
    return false;
  }
  reader.drop(skip.bits);
  return true;
}

/// Takes steps until one would reach the block's end, and returns that one.
template <typename Table>
[[gnu::always_inline]] inline const auto& take_inner_steps(const Table& steps, BitReader& reader,
                                                           int16_t* block, size_t& place) {
  for (;;) {
    reader.refill();
#pragma GCC unroll 3
    for (int turn = 0; turn < BitReader::refilled_bits / Step::most_bits; ++turn) {
      const auto& step = steps[reader.peek(std::countr_zero(std::tuple_size_v<Table>))];
      const size_t next = place + step.advance;
      if (next >= last_place) {
        return step;
      }
      take(step, reader, block, place);
      place = next;
    }
  }
}

template <typename Table>
[[gnu::always_inline]] inline bool decode_ac(const Table& steps, const SymbolTable& symbols,
                                             BitReader& reader, int16_t* block) {
  for (size_t place = 0; place < last_place;) {
    const auto& step = take_inner_steps(steps, reader, block, place);
    if (take_ending(step, reader, block, place)) [[likely]] {
      return true;
    }
    if (place + step.advance == last_place) {
      take(step, reader, block, place);
      return true;
    }
    reader.refill();
    const Symbol symbol = symbols.find(reader.peek(16));
    if (symbol.ends_block()) {
      reader.drop(symbol.bits);
      return symbol.bits != 0;
    }
    place += symbol.run() + 1;
    if (place > last_place) {
      return false;
    }
    if constexpr (std::same_as<Table, StepTable>) {
      put(block, place, value_of(reader.peek(symbol.bits), symbol.size()));
    }
    reader.drop(symbol.bits);
  }
  return true;
}

/// One component's part of a call.
struct ComponentRun {
  BlockRows to;
  int across = 0;
  int down = 0;
  const SymbolTable* dc = nullptr;
  const SymbolTable* ac = nullptr;
  /// One of these is null.
  const StepTable* steps = nullptr;
  const SkipTable* skips = nullptr;
};

[[gnu::always_inline]] inline bool decode_block(const ComponentRun& run, BitReader& reader,
                                                int& last_dc, int16_t* block) {
  if (!add_dc_difference(*run.dc, reader, last_dc)) [[unlikely]] {
    return false;
  }
  *block = static_cast<int16_t>(last_dc);
  return run.steps != nullptr ? decode_ac(*run.steps, *run.ac, reader, block)
                              : decode_ac(*run.skips, *run.ac, reader, block);
}

[[gnu::always_inline]] inline bool decode_blocks(const ComponentRun& run, BitReader& reader,
                                                 int& last_dc, size_t mcu) {
  int16_t unused = 0;
  for (int y = 0; y < run.down; ++y) {
    for (int x = 0; x < run.across; ++x) {
      if (!decode_block(
              run, reader, last_dc,
              run.to.first == nullptr ? &unused : run.to.block(mcu * run.across + x, y))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

bool BaselineCodes::build(const JpegFrame& frame, const JpegScan& scan, Isa isa) {
  isa_ = isa;
  for (const auto& [c, dc, ac] : scan.parts) {
    components_.push_back({frame.components[c].across, frame.components[c].down,
                           CodeTables::of(dc, 15), CodeTables::of(ac, 255)});
  }
  return std::ranges::all_of(components_, [](const auto& each) { return each.dc && each.ac; });
}

void BaselineCodes::guess_ahead(const JpegFrame& frame, size_t wanted_bytes, uint8_t* room) {
  std::vector<BlockCodes> mcu;
  for (const auto& [across, down, dc, ac] : components_) {
    mcu.insert(mcu.end(), size_t{1} * across * down, {&dc->symbols(), &ac->symbols()});
  }
  if (LaneCodes codes; codes.build(mcu)) {
    guesses_ = std::make_unique<GuessedMcus>(frame, codes, wanted_bytes, room);
  }
}

[[gnu::always_inline]] inline bool BaselineCodes::decode_anywhere(ScanCursor& cursor, int mcus,
                                                                  const McuBlocks& to) {
  std::array<ComponentRun, 3> runs;
  const size_t count = components_.size();
  for (size_t c = 0; c < count; ++c) {
    const auto& [across, down, dc, ac] = components_[c];
    runs[c] = {to[c],
               across,
               down,
               &dc->symbols(),
               &ac->symbols(),
               to[c].needs_ac ? &ac->steps() : nullptr,
               to[c].needs_ac ? nullptr : &ac->skips()};
  }
  for (int mcu = 0; mcu < mcus; ++mcu) {
    if (!cursor.start_mcu()) {
      return false;
    }
    const std::optional<int> taken = guesses_ ? guesses_->take(cursor, mcus - mcu, to, mcu) : 0;
    if (!taken) {
      return false;
    }
    if (*taken > 0) {
      mcu += *taken - 1;
      continue;
    }
    // A copy can stay in registers.
    BitReader reader = cursor.reader;
    for (size_t c = 0; c < count; ++c) {
      if (!decode_blocks(runs[c], reader, cursor.last_dc[c], mcu)) {
        return false;
      }
    }
    cursor.reader = reader;
    if (cursor.has_overrun()) {
      return false;
    }
  }
  return true;
}

#ifdef __x86_64__
[[gnu::target("bmi,bmi2")]]
#endif
bool BaselineCodes::decode_with_bmi2(ScanCursor& cursor, int mcus, const McuBlocks& to) {
  return decode_anywhere(cursor, mcus, to);
}

bool BaselineCodes::decode(ScanCursor& cursor, int mcus, const McuBlocks& to) {
  return isa_ == Isa::baseline ? decode_anywhere(cursor, mcus, to)
                               : decode_with_bmi2(cursor, mcus, to);
}

}  // namespace calotype::detail
