#pragma once

#include <optional>

#include "runtime/codecs/fast_path.h"
#include "runtime/codecs/jpeg/jpeg_lanes.h"

// Decodes a baseline scan ahead of its cursor, in lanes that start at guessed bits. Huffman codes
// fall into step by themselves, so after a few MCUs a lane is right. An MCU that a lane began at
// the very bit where the cursor stands is what the cursor would read, and only those are used.
namespace calotype::detail {

class GuessedMcus {
 public:
  /// The memory that `room` must have.
  static constexpr size_t room_bytes = sizeof(Lanes) + alignof(Lanes);

  /// Whether lanes are quicker, for that much of a scan on this CPU.
  static bool pay_off(size_t bytes, int restart_interval, const FastPath& fast);

  /// The cursor is expected to go through `wanted_bytes`.
  GuessedMcus(const JpegFrame& frame, const LaneCodes& codes, size_t wanted_bytes, uint8_t* room);

  /// Moves the cursor over up to `most` MCUs, whose first it has started. They go to the blocks
  /// from MCU `first` on. Returns their number, which may be 0, or nothing for irregular data.
  std::optional<int> take(ScanCursor& cursor, int most, const McuBlocks& to, int first);

  /// In all calls.
  [[nodiscard]] int64_t taken() const { return taken_; }

 private:
  [[nodiscard]] int known_mcus(const ScanCursor& cursor);
  void end_section(const ScanBits& bits, size_t bit);
  void decode_section(const ScanBits& bits, size_t first_bit);
  [[nodiscard]] size_t first_bit_of(int mcu) const;
  [[nodiscard]] bool take_component(int count, int first_block, const JpegComponent& component,
                                    int& last_dc, const BlockRows& to, int first) const;

  LaneCodes codes_;
  const JpegFrame& frame_;
  int blocks_per_mcu_ = 0;
  size_t wanted_bytes_;
  Lanes& lanes_;
  /// The first guess that does not lie behind the cursor.
  int lane_ = lane_count;
  int mcu_ = 0;
  /// A bit, or nothing while the lanes rest.
  std::optional<size_t> section_start_;
  /// A byte.
  size_t section_end_ = 0;
  /// In this section.
  size_t bits_taken_ = 0;
  /// The latest, in bytes.
  size_t rest_ = 0;
  int64_t taken_ = 0;
};

}  // namespace calotype::detail
