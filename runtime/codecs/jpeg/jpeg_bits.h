#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

// Reads the bits of a JPEG's scan.
namespace calotype::detail {

/// Copies a scan to `to` without its stuffed zeros and markers, and returns where each restart
/// interval ends there. Nothing unless the markers count up from RST0, and the last one is EOI.
std::optional<std::vector<const uint8_t*>> unstuff(std::span<const uint8_t> scan, uint8_t* to);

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

 private:
  const uint8_t* next_;
  uint64_t bits_ = 0;
  uint64_t count_ = 0;
};

}  // namespace calotype::detail
