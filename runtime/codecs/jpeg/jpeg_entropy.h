#pragma once

#include <array>
#include <vector>

#include "runtime/codecs/jpeg/baseline_jpeg.h"
#include "runtime/codecs/jpeg/jpeg_bits.h"
#include "runtime/codecs/jpeg/jpeg_tables.h"

// Huffman decoding: from the bits of a scan to blocks of coefficients.
namespace calotype::detail {

/// Where a component's blocks go, laid out as jpeg_layout.h says. The memory must hold zeros.
struct BlockRows {
  /// Null to pass over the blocks.
  int16_t* first = nullptr;
  /// From one row of an MCU's blocks to the next.
  ptrdiff_t stride = 0;
};

/// Decodes a scan's Huffman codes, a run of MCUs at a time. After a false it must not be used.
class EntropyDecoder {
 public:
  /// An MCU of six blocks, at 31 bits a coefficient, and a refill.
  static constexpr size_t room_after_scan = 2048;

  /// `room` holds the scan and `room_after_scan`.
  [[nodiscard]] bool start(const BaselineJpeg& jpeg, uint8_t* room, Isa isa);

  [[nodiscard]] bool decode(int mcus, const std::array<BlockRows, 3>& to);

  /// Whether the data ends where the decoding did.
  [[nodiscard]] bool finished() const {
    return interval_ + 1 == ends_.size() && reader_.end() == ends_.back();
  }

 private:
  struct Component {
    int across;
    int down;
    SymbolTable dc;
    SymbolTable ac;
    StepTable own_steps;
    /// Components that share their codes share these, which spares the cache.
    const StepTable* steps;
    int last_dc;
  };

  bool restart();
  bool decode_anywhere(int mcus, const std::array<BlockRows, 3>& to);
  bool decode_with_bmi2(int mcus, const std::array<BlockRows, 3>& to);

  std::array<Component, 3> components_;
  size_t component_count_ = 0;
  Isa isa_ = Isa::baseline;
  BitReader reader_{nullptr};
  std::vector<const uint8_t*> ends_;
  size_t interval_ = 0;
  int interval_mcus_ = 0;
  int mcus_to_restart_ = 0;
};

}  // namespace calotype::detail
