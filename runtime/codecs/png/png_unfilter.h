#pragma once

#include <cstdint>
#include <vector>

#include "calotype/dispatch/schedule.h"

// The step of the PNG fast path that follows inflating.
namespace calotype::detail {

/// Undoes PNG's filters, a band of rows at a time.
///
/// A pixel depends on those to its left and above, so neither a row nor a column can be a vector.
/// A diagonal can: each row of a band has a lane, and runs one pixel behind the row above it.
class PngUnfilter {
 public:
  static constexpr int most_rows = 8;
  /// A band reads this far outside its rows, and ignores what it finds.
  static constexpr size_t margin = 128;

  /// A pixel has 1 to 4 bytes.
  PngUnfilter(int width, int pixel_bytes, Isa isa);

  [[nodiscard]] int band_rows() const { return isa_ == Isa::baseline ? 4 : most_rows; }

  /// Takes the next 1 to band_rows() rows, each after the number of its filter. False if there is
  /// no such filter.
  [[nodiscard]] bool unfilter(const uint8_t* filtered, int rows);

  /// Of the latest band: a word for each pixel, with its bytes from the lowest up.
  [[nodiscard]] const uint32_t* row(int y) const { return &words_[(y + 1) * stride_ + most_rows]; }

 private:
  int width_;
  int pixel_bytes_;
  Isa isa_;
  size_t stride_;
  /// The row above the band, and then the band.
  std::vector<uint32_t> words_;
};

}  // namespace calotype::detail
