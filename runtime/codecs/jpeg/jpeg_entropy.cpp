#include "runtime/codecs/jpeg/jpeg_entropy.h"

#include <algorithm>

#include "runtime/portable/jpeg_layout.h"

namespace calotype::detail {
namespace {

constexpr size_t last_place = 63;

/// For each place in zigzag order, the offset of its half from the block's first.
constexpr auto half_offsets = [] {
  std::array<uint16_t, 64> offsets{};
  size_t place = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int k = std::max(diagonal - 7, 0); k <= std::min(diagonal, 7); ++k) {
      const int row = diagonal % 2 == 1 ? k : diagonal - k;
      const int half = half_for(row, diagonal - row);
      offsets.at(place++) = static_cast<uint16_t>(half / 2 * 2 * blocks_per_group + half % 2);
    }
  }
  return offsets;
}();

template <bool keep>
[[gnu::always_inline]] inline void put(int16_t* block, size_t place, int64_t value) {
  if constexpr (keep) {
    block[half_offsets[place]] = static_cast<int16_t>(value);
  }
}

template <bool keep>
[[gnu::always_inline]] inline void take(const Step& step, BitReader& reader, int16_t* block,
                                        size_t place) {
  const uint64_t bits = step.bits;
  const size_t last = place + step.advance;
  const auto value = static_cast<uint16_t>((reader.peek(bits) & step.mask) + step.base);
  put<keep>(block, place + step.first_advance, step.first_value);
  put<keep>(block, last, value);
  reader.drop(bits);
}

/// Takes steps until one would reach the block's end, and returns that one.
template <bool keep>
[[gnu::always_inline]] inline const Step& take_inner_steps(const StepTable& steps,
                                                           BitReader& reader, int16_t* block,
                                                           size_t& place) {
  for (;;) {
    reader.refill();
#pragma GCC unroll 3
    for (int turn = 0; turn < BitReader::refilled_bits / Step::most_bits; ++turn) {
      const Step& step = steps[reader.peek(SymbolTable::index_bits)];
      const size_t next = place + step.advance;
      if (next >= last_place) {
        return step;
      }
      take<keep>(step, reader, block, place);
      place = next;
    }
  }
}

template <bool keep>
[[gnu::always_inline]] inline bool decode_block(auto& component, BitReader& reader,
                                                int16_t* block) {
  reader.refill();
  const Symbol dc = component.dc.find(reader.peek(16));
  component.last_dc += value_of(reader.peek(dc.bits), dc.size());
  if (dc.bits == 0 || component.last_dc != static_cast<int16_t>(component.last_dc)) [[unlikely]] {
    return false;
  }
  put<keep>(block, 0, component.last_dc);
  reader.drop(dc.bits);

  size_t place = 0;
  while (place < last_place) {
    const Step& step = take_inner_steps<keep>(*component.steps, reader, block, place);
    // After a value in the last place, what looks like a second symbol is the next block's.
    if (step.advance >= Step::ends_block && place + step.first_advance < last_place) [[likely]] {
      put<keep>(block, place + step.first_advance, step.first_value);
      reader.drop(step.bits);
      return true;
    }
    if (place + step.advance == last_place) {
      take<keep>(step, reader, block, place);
      return true;
    }
    reader.refill();
    const Symbol symbol = component.ac.find(reader.peek(16));
    if (symbol.ends_block()) {
      reader.drop(symbol.bits);
      return symbol.bits != 0;
    }
    place += symbol.run() + 1;
    if (place > last_place) {
      return false;
    }
    put<keep>(block, place, value_of(reader.peek(symbol.bits), symbol.size()));
    reader.drop(symbol.bits);
  }
  return true;
}

[[gnu::always_inline]] inline bool decode_blocks(auto& component, BitReader& reader,
                                                 const BlockRows& to, size_t mcu) {
  if (to.first == nullptr) {
    for (int left = component.across * component.down; left > 0; --left) {
      if (!decode_block<false>(component, reader, nullptr)) {
        return false;
      }
    }
    return true;
  }
  // An MCU is at most two blocks wide, so it lies within one group.
  const size_t column = mcu * component.across;
  int16_t* row = to.first + 2 * (column / blocks_per_group * blocks_per_group * words_per_block +
                                 column % blocks_per_group);
  for (int y = 0; y < component.down; ++y) {
    for (ptrdiff_t x = 0; x < component.across; ++x) {
      if (!decode_block<true>(component, reader, row + y * to.stride + 2 * x)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

bool EntropyDecoder::start(const BaselineJpeg& jpeg, uint8_t* room, Isa isa) {
  auto ends = unstuff(jpeg.scan, room);
  if (!ends) {
    return false;
  }
  ends_ = std::move(*ends);
  std::fill_n(room + (ends_.back() - room), room_after_scan, 0);
  reader_ = BitReader(room);
  isa_ = isa;
  interval_mcus_ = jpeg.restart_interval > 0 ? jpeg.restart_interval : INT_MAX;
  mcus_to_restart_ = interval_mcus_;
  component_count_ = jpeg.components.size();
  for (size_t c = 0; c < component_count_; ++c) {
    const BaselineJpeg::Component& stored = jpeg.components[c];
    Component& component = components_.at(c);
    component.across = stored.across;
    component.down = stored.down;
    component.last_dc = 0;
    if (!component.dc.build(stored.dc, 15) || !component.ac.build(stored.ac, 255)) {
      return false;
    }
    if (c > 0 && stored.ac.symbols.data() == jpeg.components[c - 1].ac.symbols.data()) {
      component.steps = components_.at(c - 1).steps;
    } else {
      build_steps(component.ac, component.own_steps);
      component.steps = &component.own_steps;
    }
  }
  return true;
}

bool EntropyDecoder::restart() {
  if (reader_.end() != ends_[interval_] || interval_ + 1 == ends_.size()) {
    return false;
  }
  reader_ = BitReader(ends_[interval_++]);
  mcus_to_restart_ = interval_mcus_;
  for (Component& component : components_) {
    component.last_dc = 0;
  }
  return true;
}

[[gnu::always_inline]] inline bool EntropyDecoder::decode_anywhere(
    int mcus, const std::array<BlockRows, 3>& to) {
  for (int mcu = 0; mcu < mcus; ++mcu, --mcus_to_restart_) {
    if (mcus_to_restart_ == 0 && !restart()) {
      return false;
    }
    // A copy can stay in registers.
    BitReader reader = reader_;
    for (size_t c = 0; c < component_count_; ++c) {
      if (!decode_blocks(components_[c], reader, to[c], mcu)) {
        return false;
      }
    }
    reader_ = reader;
    if (reader.end() > ends_[interval_]) {
      return false;
    }
  }
  return true;
}

#ifdef __x86_64__
[[gnu::target("bmi,bmi2")]]
#endif
bool EntropyDecoder::decode_with_bmi2(int mcus, const std::array<BlockRows, 3>& to) {
  return decode_anywhere(mcus, to);
}

bool EntropyDecoder::decode(int mcus, const std::array<BlockRows, 3>& to) {
  return isa_ == Isa::baseline ? decode_anywhere(mcus, to) : decode_with_bmi2(mcus, to);
}

}  // namespace calotype::detail
