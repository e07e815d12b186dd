#include "runtime/codecs/jpeg/jpeg_guesses.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace calotype::detail {
namespace {

/// A longer lane wastes a smaller share on falling into step, but its symbols leave the cache.
constexpr size_t most_section_bytes = size_t{1792} * lane_count;

/// A lane falls out of step at each restart marker.
constexpr int least_restart_interval = 16;

/// In one take().
constexpr int most_blocks_in_row = 64;

Lanes& lanes_in(void* room) {
  size_t bytes = GuessedMcus::room_bytes;
  return *new (std::align(alignof(Lanes), sizeof(Lanes), room, bytes)) Lanes;
}

}  // namespace

bool GuessedMcus::pay_off(size_t bytes, int restart_interval, const FastPath& fast) {
  return fast.isa == Isa::avx512 && has_lane_instructions() &&
         bytes >= fast.least_bytes_for_lanes &&
         (restart_interval == 0 || restart_interval >= least_restart_interval);
}

GuessedMcus::GuessedMcus(const JpegFrame& frame, const LaneCodes& codes, size_t wanted_bytes,
                         uint8_t* room)
    : codes_(codes), frame_(frame), wanted_bytes_(wanted_bytes), lanes_(lanes_in(room)) {
  for (const JpegComponent& component : frame.components) {
    blocks_per_mcu_ += component.across * component.down;
  }
}

void GuessedMcus::decode_section(const ScanBits& bits, size_t first_bit) {
  const size_t first = first_bit / 8;
  const size_t left = wanted_bytes_ - first;
  const size_t bytes = left / ((left + most_section_bytes - 1) / most_section_bytes);
  section_end_ = first + bytes;
  size_t end = section_end_;
  for (int k = lane_count - 1; k >= 0; --k) {
    size_t start = first + bytes * k / lane_count;
    // An MCU does begin after a restart marker.
    const size_t restart = *std::ranges::lower_bound(bits.ends, bits.start + start) - bits.start;
    if (k > 0 && restart < start + bytes / lane_count / 4) {
      start = restart;
    }
    lanes_[k].start = start;
    lanes_[k].end = std::exchange(end, start);
  }
  decode_lanes(codes_, {bits.start, bits.ends.back()}, static_cast<int>(first_bit % 8), lanes_);
  lane_ = mcu_ = 0;
}

void GuessedMcus::end_section(const ScanBits& bits, size_t bit) {
  // In noise or a regular pattern the lanes stay out of step, so they rest for longer each time.
  if (section_start_ && 2 * std::exchange(bits_taken_, 0) < bit - *section_start_) {
    rest_ = std::max(2 * rest_, 4 * most_section_bytes);
    section_end_ += rest_;
    section_start_.reset();
    return;
  }
  // What a section leaves of the scan's end is too little for another.
  if (bit / 8 + (section_end_ == 0 ? 0 : most_section_bytes / 8) >= wanted_bytes_) {
    section_end_ = SIZE_MAX;
    return;
  }
  section_start_ = bit;
  decode_section(bits, bit);
}

size_t GuessedMcus::first_bit_of(int mcu) const {
  const Lane& lane = lanes_[lane_];
  return size_t{8} * lane.start + lane.block_bits[size_t{1} * mcu * blocks_per_mcu_];
}

/// How many whole MCUs a lane has from the cursor on.
int GuessedMcus::known_mcus(const ScanCursor& cursor) {
  const size_t bit = cursor.bit();
  if (lane_ == lane_count && bit / 8 >= section_end_) {
    end_section(cursor.bits(), bit);
  }
  for (; lane_ < lane_count; ++lane_, mcu_ = 0) {
    const int whole = (lanes_[lane_].blocks - 1) / blocks_per_mcu_;
    while (mcu_ < whole && first_bit_of(mcu_) < bit) {
      ++mcu_;
    }
    if (mcu_ < whole && first_bit_of(mcu_) == bit) {
      return whole - mcu_;
    }
    if (mcu_ < whole && bit / 8 < lanes_[lane_].end) {
      break;
    }
  }
  return 0;
}

bool GuessedMcus::take_component(int count, int first_block, const JpegComponent& component,
                                 int& last_dc, const BlockRows& to, int first) const {
  const Lane& lane = lanes_[lane_];
  const int across = component.across;
  if (to.first != nullptr && to.needs_ac) {
    std::array<int, most_blocks_in_row> blocks;
    for (int y = 0; y < component.down; ++y) {
      for (int mcu = 0; mcu < count; ++mcu) {
        const int block = first_block + mcu * blocks_per_mcu_ + y * across;
        blocks[size_t{1} * mcu * across] = block;
        blocks[mcu * across + across - 1] = block + across - 1;
      }
      spread_blocks(lane, blocks.data(), count * across, to, first * across, y);
    }
  }
  int dc = last_dc;
  bool fits = true;
  for (int mcu = 0; mcu < count; ++mcu) {
    for (int k = 0; k < across * component.down; ++k) {
      dc += lane.values[lane.block_symbols[first_block + mcu * blocks_per_mcu_ + k]];
      fits &= dc == static_cast<int16_t>(dc);
      if (to.first != nullptr) {
        // A row has one block or two, and a division would be slow.
        const int row = across == 2 ? k / 2 : k;
        *to.block((first + mcu - row) * across + k, row) = static_cast<int16_t>(dc);
      }
    }
  }
  last_dc = dc;
  return fits;
}

std::optional<int> GuessedMcus::take(ScanCursor& cursor, int most, const McuBlocks& to, int first) {
  const int count =
      std::min({known_mcus(cursor), most, cursor.mcus_in_interval(), most_blocks_in_row / 2});
  if (count == 0) {
    return 0;
  }
  const Lane& lane = lanes_[lane_];
  const auto first_symbol = [&](int mcu) {
    return lane.block_symbols[size_t{1} * (mcu_ + mcu) * blocks_per_mcu_];
  };
  if (has_fault(lane, first_symbol(0), first_symbol(count))) {
    return std::nullopt;
  }
  int block = mcu_ * blocks_per_mcu_;
  for (size_t c = 0; c < frame_.components.size(); ++c) {
    const JpegComponent& component = frame_.components[c];
    if (!take_component(count, block, component, cursor.last_dc[c], to[c], first)) {
      return std::nullopt;
    }
    block += component.across * component.down;
  }
  bits_taken_ += first_bit_of(mcu_ + count) - first_bit_of(mcu_);
  mcu_ += count;
  taken_ += count;
  return cursor.pass_over(count, first_bit_of(mcu_)) ? std::optional(count) : std::nullopt;
}

}  // namespace calotype::detail
