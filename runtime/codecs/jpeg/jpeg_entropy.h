#pragma once

#include <memory>
#include <vector>

#include "calotype/dispatch/schedule.h"
#include "runtime/codecs/jpeg/jpeg_bits.h"
#include "runtime/codecs/jpeg/jpeg_blocks.h"
#include "runtime/codecs/jpeg/jpeg_guesses.h"
#include "runtime/codecs/jpeg/jpeg_tables.h"

// Huffman decoding of a baseline scan: from its bits to blocks of coefficients.
namespace calotype::detail {

/// The tables for a scan. Its cursor holds the position.
class BaselineCodes {
 public:
  /// False for codes that libjpeg refuses.
  [[nodiscard]] bool build(const JpegFrame& frame, const JpegScan& scan, Isa isa);

  /// From now on decodes ahead in lanes, if the codes allow it. See GuessedMcus.
  void guess_ahead(const JpegFrame& frame, size_t wanted_bytes, uint8_t* room);
  [[nodiscard]] int64_t mcus_from_lanes() const { return guesses_ ? guesses_->taken() : 0; }

  /// Decodes the cursor's next MCUs. False for irregular data.
  [[nodiscard]] bool decode(ScanCursor& cursor, int mcus, const McuBlocks& to);

 private:
  struct Component {
    int across;
    int down;
    std::shared_ptr<CodeTables> dc;
    std::shared_ptr<CodeTables> ac;
  };

  bool decode_anywhere(ScanCursor& cursor, int mcus, const McuBlocks& to);
  bool decode_with_bmi2(ScanCursor& cursor, int mcus, const McuBlocks& to);

  std::vector<Component> components_;
  Isa isa_ = Isa::baseline;
  std::unique_ptr<GuessedMcus> guesses_;
};

}  // namespace calotype::detail
