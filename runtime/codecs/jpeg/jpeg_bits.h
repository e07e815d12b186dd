#pragma once

#include <array>
#include <bit>
#include <climits>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

// Reads the bits of a JPEG's scan.
namespace calotype::detail {

/// A scan's data without its stuffed zeros and restart markers.
struct ScanBits {
  const uint8_t* start = nullptr;
  /// Of each restart interval. Empty if no marker ends the scan.
  std::vector<const uint8_t*> ends = {};
  /// In the file, up to that marker.
  size_t stored_size = 0;
};

/// The scan ends at the first marker that is not the next of RST0, RST1 and so on.
ScanBits unstuff(std::span<const uint8_t> stored, uint8_t* to);

/// Reads unstuffed bits, and never looks for their end: the caller leaves room after them.
class BitReader {
 public:
  static constexpr int refilled_bits = 56;

  explicit BitReader(const uint8_t* start) : next_(start) {}

  /// Leaves at least `refilled_bits`. It loads from up to 15 bytes past end().
  void refill() {
    static_assert(std::endian::native == std::endian::little);
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof(word));
    bits_ |= __builtin_bswap64(word) >> count_;
    next_ += 7 - count_ / 8;
    count_ |= refilled_bits;
  }

  /// 1 to 63 bits.
  [[nodiscard]] uint64_t peek(uint64_t count) const { return bits_ >> (-count % 64); }

  void drop(uint64_t count) {
    bits_ <<= count;
    count_ -= count;
  }

  /// The first byte of which no bit has been dropped.
  [[nodiscard]] const uint8_t* end() const { return next_ - count_ / 8; }

  [[nodiscard]] size_t bits_since(const uint8_t* start) const {
    return 8 * (next_ - start) - count_;
  }

 private:
  const uint8_t* next_;
  uint64_t bits_ = 0;
  uint64_t count_ = 0;
};

/// All that changes as a scan is read.
class ScanCursor {
 public:
  /// What must be readable after the last scan: an MCU of six blocks, at 31 bits a coefficient, and
  /// a refill.
  static constexpr size_t room_after_scan = 2048;

  ScanCursor(ScanBits bits, int restart_interval)
      : reader(bits.start),
        bits_(std::move(bits)),
        interval_mcus_(restart_interval > 0 ? restart_interval : INT_MAX),
        mcus_to_restart_(interval_mcus_) {}

  /// Before each MCU. False if a restart marker is not where it belongs.
  [[nodiscard]] bool start_mcu() { return mcus_to_restart_-- > 0 || restart(); }

  /// To be asked after each MCU.
  [[nodiscard]] bool has_overrun() const { return reader.end() > bits_.ends[interval_]; }

  /// Whether the data ends where the decoding did.
  [[nodiscard]] bool is_at_end() const {
    return interval_ + 1 == bits_.ends.size() && reader.end() == bits_.ends.back();
  }

  [[nodiscard]] const ScanBits& bits() const { return bits_; }
  [[nodiscard]] size_t bit() const { return reader.bits_since(bits_.start); }

  /// From the MCU that was started, up to the next restart marker.
  [[nodiscard]] int mcus_in_interval() const { return mcus_to_restart_ + 1; }

  /// For up to that many MCUs that were decoded elsewhere, and end at `bit`. False for an overrun.
  [[nodiscard]] bool pass_over(int mcus, size_t bit);

  BitReader reader;
  std::array<int, 3> last_dc = {};
  /// In a progressive scan, the blocks still to come that get no new coefficient.
  int empty_blocks = 0;

 private:
  bool restart();

  ScanBits bits_;
  size_t interval_ = 0;
  int interval_mcus_;
  int mcus_to_restart_;
};

}  // namespace calotype::detail
