#pragma once

#include <deque>
#include <vector>

#include "calotype/dispatch/schedule.h"
#include "runtime/codecs/jpeg/jpeg_blocks.h"
#include "runtime/codecs/jpeg/jpeg_tables.h"

// Huffman decoding of a progressive JPEG. All its scans advance together, a row of MCUs at a time,
// so the coefficients never leave the cache.
namespace calotype::detail {

class ProgressiveScans {
 public:
  /// Finds every scan, from the one that `markers` stands at. `room` holds the rest of the file,
  /// and ScanCursor::room_after_scan. False unless the scans send each bit of the picture just
  /// once.
  [[nodiscard]] bool find(JpegMarkers& markers, uint8_t* room, Isa isa);

  /// The rows come in order, and whole. False for irregular data.
  [[nodiscard]] bool decode_row(int mcu_row, const McuBlocks& to);

  [[nodiscard]] bool is_at_end() const;

  struct Scan {
    JpegScan header;
    ScanCursor cursor;
    /// For each part of a first DC scan, or the one of an AC scan.
    std::vector<SymbolTable> codes = {};
  };

 private:
  bool add(const JpegScan& header, ScanBits bits);
  bool decode_interleaved(Scan& scan, const McuBlocks& to) const;

  JpegFrame frame_;
  Isa isa_ = Isa::baseline;
  std::deque<Scan> scans_;
  /// For each component and coefficient, the lowest bit so far; -1 before the first.
  std::array<std::array<int, 64>, 3> low_bits_ = {};
  /// For each component and block of the row, a bit for each coefficient that is not 0.
  std::array<std::vector<uint64_t>, 3> nonzero_;
};

}  // namespace calotype::detail
