#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace calotype {

/// Follows the codes of a GIF's frame. giflib makes up pixels for a code that is not in its table
/// yet, which is how most damage shows.
class LzwCheck {
 public:
  LzwCheck(int code_bits, int64_t pixels)
      : first_bits_(code_bits + 1), clear_(1 << code_bits), pixels_left_(pixels) {
    lengths_.fill(1);
    restart();
  }

  /// The frame's blocks, with their lengths, in any pieces.
  void add(std::span<const uint8_t> bytes) {
    for (const uint8_t byte : bytes) {
      if (block_left_-- == 0) {
        block_left_ = byte;
        continue;
      }
      held_ |= uint32_t{byte} << held_bits_;
      for (held_bits_ += 8; held_bits_ >= bits_;) {
        const int code = static_cast<int>(held_ & ((1U << bits_) - 1));
        held_ >>= bits_;
        held_bits_ -= bits_;
        take(code);
      }
    }
  }

  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  static constexpr int most_codes = 4096;

  void restart() {
    bits_ = first_bits_;
    next_ = clear_ + 2;
    last_length_ = 0;
  }

  void take(int code) {
    if (pixels_left_ <= 0) {
      return;
    }
    if (code == clear_) {
      restart();
      return;
    }
    if (last_length_ > 0 && next_ < most_codes) {
      lengths_[next_++] = last_length_ + 1;
    }
    has_failed_ |= code >= next_;
    bits_ += next_ >= 1 << bits_ && next_ < most_codes ? 1 : 0;
    last_length_ = lengths_[code];
    pixels_left_ -= last_length_;
  }

  int first_bits_;
  int clear_;
  int64_t pixels_left_;
  /// How many pixels each code stands for.
  std::array<uint16_t, most_codes> lengths_{};
  int bits_ = 0;
  int next_ = 0;
  uint16_t last_length_ = 0;
  int block_left_ = 0;
  uint32_t held_ = 0;
  int held_bits_ = 0;
  bool has_failed_ = false;
};

}  // namespace calotype
