#include "runtime/codecs/jpeg/jpeg_progressive.h"

#include <algorithm>
#include <bit>

namespace calotype::detail {
namespace {

using Scan = ProgressiveScans::Scan;

/// Moves the low bits of `bits` to the places of the mask's set bits.
template <bool has_pdep>
[[gnu::always_inline]] inline uint64_t deposit(uint64_t bits, uint64_t mask) {
  uint64_t placed = 0;
#ifdef __x86_64__
  if constexpr (has_pdep) {
    // The intrinsic could not be inlined into code that both instruction sets share.
    asm("pdep %2, %1, %0" : "=r"(placed) : "r"(bits), "r"(mask));
    return placed;
  }
#endif
  for (; bits != 0; bits >>= 1, mask &= mask - 1) {
    placed |= mask & -mask & -(bits & 1);
  }
  return placed;
}

[[gnu::always_inline]] inline uint64_t reversed(uint64_t bits) {
  constexpr uint64_t fours = 0x0f0f'0f0f'0f0f'0f0f;
  constexpr uint64_t twos = 0x3333'3333'3333'3333;
  constexpr uint64_t ones = 0x5555'5555'5555'5555;
  bits = __builtin_bswap64(bits);
  bits = (bits >> 4 & fours) | (bits & fours) << 4;
  bits = (bits >> 2 & twos) | (bits & twos) << 2;
  return (bits >> 1 & ones) | (bits & ones) << 1;
}

/// Decodes one AC scan's blocks. Its members are copies, which can stay in registers.
template <bool has_pdep, bool keeps>
struct AcBlocks {
  const SymbolTable& codes;
  int first;
  int last;
  int low_bit;
  BitReader reader;
  int empty_blocks;

  /// After a symbol that ends the block, and perhaps the next ones.
  [[gnu::always_inline]] void start_empty_blocks(Symbol symbol) {
    reader.drop(symbol.bits);
    empty_blocks =
        static_cast<int>((uint64_t{1} << symbol.run()) + (reader.peek(symbol.run() + 1) >> 1));
    reader.drop(symbol.run());
  }

  [[gnu::always_inline]] bool begin(int16_t* block, uint64_t& stored_nonzero) {
    if (empty_blocks > 0) {
      --empty_blocks;
      return true;
    }
    uint64_t nonzero = stored_nonzero;
    for (int place = first - 1; place < last;) {
      reader.refill();
      const Symbol symbol = codes.find(reader.peek(16));
      if (symbol.ends_block()) {
        start_empty_blocks(symbol);
        --empty_blocks;
        stored_nonzero = nonzero;
        return symbol.bits != 0;
      }
      place += symbol.run() + 1;
      if (place > last) [[unlikely]] {
        return false;
      }
      if constexpr (keeps) {
        block[half_offsets[place]] =
            static_cast<int16_t>(value_of(reader.peek(symbol.bits), symbol.size()) << low_bit);
      }
      nonzero |= uint64_t{symbol.size() != 0} << place;
      reader.drop(symbol.bits);
    }
    stored_nonzero = nonzero;
    return true;
  }

  /// Appends up to 63 bits to `bits`. At least 26 must be at hand.
  [[gnu::always_inline]] void append(uint64_t& bits, int count) {
    for (; count > 25; count -= 25) [[unlikely]] {
      bits = bits << 25 | reader.peek(25);
      reader.drop(25);
      reader.refill();
    }
    bits = bits << count | reader.peek(count + 1) >> 1;
    reader.drop(count);
  }

  /// A symbol's run counts only the coefficients that are still 0. Each other one that it passes
  /// gets a bit of correction, after the symbol.
  [[gnu::always_inline]] bool refine(int16_t* block, uint64_t& stored_nonzero) {
    uint64_t ahead = (~uint64_t{0} >> (63 - last)) & (~uint64_t{0} << first);
    const uint64_t known = stored_nonzero & ahead;
    uint64_t corrections = 0;
    uint64_t fresh = 0;
    reader.refill();
    while (empty_blocks == 0 && ahead != 0) {
      const Symbol symbol = codes.find(reader.peek(16));
      if (symbol.ends_block()) {
        if (symbol.bits == 0) [[unlikely]] {
          return false;
        }
        start_empty_blocks(symbol);
        break;
      }
      const uint64_t target = deposit<has_pdep>(uint64_t{1} << symbol.run(), ahead & ~known);
      if (target == 0) [[unlikely]] {
        return false;
      }
      if constexpr (keeps) {
        const int sign = static_cast<int>(reader.peek(symbol.bits) & 1) * 2 - 1;
        block[half_offsets[std::countr_zero(target)]] =
            static_cast<int16_t>((sign * symbol.size()) << low_bit);
      }
      fresh |= symbol.size() != 0 ? target : 0;
      reader.drop(symbol.bits);
      append(corrections, std::popcount(known & ahead & (target - 1)));
      ahead &= -(target << 1);
      reader.refill();
    }
    empty_blocks -= empty_blocks > 0 ? 1 : 0;
    append(corrections, std::popcount(known & ahead));
    stored_nonzero |= fresh;
    if constexpr (keeps) {
      const uint64_t first_lowest = reversed(corrections) >> 1 >> (63 - std::popcount(known));
      for (uint64_t growing = deposit<has_pdep>(first_lowest, known); growing != 0;
           growing &= growing - 1) {
        int16_t& value = block[half_offsets[std::countr_zero(growing)]];
        value = static_cast<int16_t>(value + ((value >> 15 | 1) << low_bit));
      }
    }
    return true;
  }
};

/// One row of one component's blocks.
struct BlockRun {
  BlockRows to;
  int row;
  std::span<uint64_t> nonzero;
};

template <bool has_pdep, bool keeps, bool refines>
[[gnu::always_inline]] inline bool decode_ac_run(Scan& scan, const BlockRun& run) {
  ScanCursor& cursor = scan.cursor;
  const JpegScan& header = scan.header;
  const BlockRun local = run;
  for (size_t column = 0; column < local.nonzero.size(); ++column) {
    if (!cursor.start_mcu()) {
      return false;
    }
    AcBlocks<has_pdep, keeps> blocks{scan.codes[0],  header.first,  header.last,
                                     header.low_bit, cursor.reader, cursor.empty_blocks};
    int16_t* const block = keeps ? local.to.block(column, local.row) : nullptr;
    const bool is_regular = refines ? blocks.refine(block, local.nonzero[column])
                                    : blocks.begin(block, local.nonzero[column]);
    cursor.reader = blocks.reader;
    cursor.empty_blocks = blocks.empty_blocks;
    if (!is_regular || cursor.has_overrun()) {
      return false;
    }
  }
  return true;
}

template <bool has_pdep>
[[gnu::always_inline]] inline bool decode_any_ac_run(Scan& scan, const BlockRun& run) {
  if (scan.header.refines) {
    return run.to.needs_ac ? decode_ac_run<has_pdep, true, true>(scan, run)
                           : decode_ac_run<has_pdep, false, true>(scan, run);
  }
  return run.to.needs_ac ? decode_ac_run<has_pdep, true, false>(scan, run)
                         : decode_ac_run<has_pdep, false, false>(scan, run);
}

#ifdef __x86_64__
template <bool has_pdep>
[[gnu::target("bmi,bmi2,popcnt")]] bool decode_ac_run_with_bmi2(Scan& scan, const BlockRun& run) {
  return decode_any_ac_run<has_pdep>(scan, run);
}
#endif

bool decode_ac_run(Scan& scan, const BlockRun& run, [[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  if (isa != Isa::baseline) {
    // Before Zen 3, AMD's pdep takes longer than a loop.
    const bool is_pdep_slow = __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h");
    return is_pdep_slow ? decode_ac_run_with_bmi2<false>(scan, run)
                        : decode_ac_run_with_bmi2<true>(scan, run);
  }
#endif
  return decode_any_ac_run<false>(scan, run);
}

[[gnu::always_inline]] inline bool decode_dc(Scan& scan, size_t part, const BlockRows& to,
                                             int column, int row) {
  BitReader& reader = scan.cursor.reader;
  int value = 0;
  if (scan.header.refines) {
    reader.refill();
    value = static_cast<int>(reader.peek(1));
    reader.drop(1);
  } else if (add_dc_difference(scan.codes[part], reader, scan.cursor.last_dc[part])) {
    value = scan.cursor.last_dc[part];
  } else {
    return false;
  }
  if (to.first != nullptr) {
    int16_t& coefficient = *to.block(column, row);
    coefficient = static_cast<int16_t>(coefficient | value << scan.header.low_bit);
  }
  return true;
}

bool decode_dc_run(Scan& scan, const BlockRun& run) {
  for (int column = 0; column < std::ssize(run.nonzero); ++column) {
    if (!scan.cursor.start_mcu() || !decode_dc(scan, 0, run.to, column, run.row) ||
        scan.cursor.has_overrun()) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool ProgressiveScans::add(const JpegScan& header, ScanBits bits) {
  // Encoders write about ten.
  constexpr size_t most_scans_at_once = 100;
  if (bits.ends.empty() || scans_.size() == most_scans_at_once) {
    return false;
  }
  Scan& scan = scans_.emplace_back(Scan{header, {std::move(bits), header.restart_interval}});
  for (const auto& [c, dc, ac] : header.parts) {
    const std::span band =
        std::span(low_bits_.at(c)).subspan(header.first, header.last - header.first + 1);
    if (std::ranges::count(band, header.refines ? header.low_bit + 1 : -1) != std::ssize(band) ||
        (header.first > 0 && low_bits_.at(c)[0] < 0)) {
      return false;
    }
    std::ranges::fill(band, header.low_bit);
    if (header.first == 0 && header.refines) {
      continue;
    }
    // Larger values could wrap around to 0, or are no refinement.
    const int largest_size = header.refines ? 1 : 15 - header.low_bit;
    const auto is_too_large = [&](uint8_t symbol) { return symbol % 16 > largest_size; };
    const bool is_dc = header.first == 0;
    if (!scan.codes.emplace_back().build(is_dc ? dc : ac, is_dc ? 15 : 255) ||
        (!is_dc && std::ranges::any_of(ac.symbols, is_too_large))) {
      return false;
    }
  }
  return true;
}

bool ProgressiveScans::find(JpegMarkers& markers, uint8_t* room, Isa isa) {
  isa_ = isa;
  for (std::array<int, 64>& bits : low_bits_) {
    bits.fill(-1);
  }
  JpegMarkers::Found found = JpegMarkers::Found::scan;
  for (; found == JpegMarkers::Found::scan; found = markers.next()) {
    ScanBits bits = unstuff(markers.rest(), room);
    markers.drop(bits.stored_size);
    room += bits.ends.empty() ? 0 : bits.ends.back() - room;
    if (!add(markers.scan(), std::move(bits))) {
      return false;
    }
  }
  std::fill_n(room, ScanCursor::room_after_scan, 0);
  frame_ = markers.frame();
  for (size_t c = 0; c < frame_.components.size(); ++c) {
    nonzero_.at(c).resize(size_t{1} * frame_.mcus_across() * frame_.components[c].across *
                          frame_.components[c].down);
    if (std::ranges::count(low_bits_.at(c), 0) != 64) {
      return false;
    }
  }
  return found == JpegMarkers::Found::end;
}

bool ProgressiveScans::decode_interleaved(Scan& scan, const McuBlocks& to) const {
  for (int mcu = 0, mcus = frame_.mcus_across(); mcu < mcus; ++mcu) {
    bool is_regular = scan.cursor.start_mcu();
    for (size_t part = 0; part < scan.header.parts.size(); ++part) {
      const int c = scan.header.parts[part].component;
      const int across = frame_.components[c].across;
      for (int row = 0; row < frame_.components[c].down; ++row) {
        for (int x = 0; x < across; ++x) {
          is_regular = is_regular && decode_dc(scan, part, to[c], mcu * across + x, row);
        }
      }
    }
    if (!is_regular || scan.cursor.has_overrun()) {
      return false;
    }
  }
  return true;
}

bool ProgressiveScans::decode_row(int mcu_row, const McuBlocks& to) {
  for (std::vector<uint64_t>& blocks : nonzero_) {
    std::ranges::fill(blocks, 0);
  }
  for (Scan& scan : scans_) {
    if (scan.header.parts.size() > 1) {
      if (!decode_interleaved(scan, to)) {
        return false;
      }
      continue;
    }
    // A scan of one component has no blocks that lie wholly outside the picture.
    const int c = scan.header.parts[0].component;
    const int down = frame_.components[c].down;
    const size_t columns = c == 0 ? JpegFrame::pieces_of(frame_.width, 8) : frame_.mcus_across();
    const int rows =
        c == 0 ? std::min(JpegFrame::pieces_of(frame_.height, 8) - down * mcu_row, down) : 1;
    for (int row = 0; row < rows; ++row) {
      const BlockRun run{to[c], row, std::span(nonzero_[c]).subspan(row * columns, columns)};
      if (!(scan.header.first == 0 ? decode_dc_run(scan, run) : decode_ac_run(scan, run, isa_))) {
        return false;
      }
    }
  }
  return true;
}

bool ProgressiveScans::is_at_end() const {
  return std::ranges::all_of(scans_, [](const Scan& scan) { return scan.cursor.is_at_end(); });
}

}  // namespace calotype::detail
