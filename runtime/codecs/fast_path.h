#pragma once

#include <climits>
#include <vector>

#include "calotype/core/image.h"
#include "calotype/dispatch/schedule.h"
#include "runtime/base/image_buffer.h"

// This folder decodes ordinary JPEGs and PNGs to their libraries' very pixels, but sooner. It
// reports no faults: on anything irregular it gives up, and the library takes the file.
namespace calotype {

/// Whose code decoded a picture. With `baseline_lanes`, vector lanes decoded most of its MCUs.
enum class DecodePath : uint8_t { library, baseline, baseline_lanes, progressive, png };

/// The pixels that will be read. A fast path may leave the others unwritten.
struct NeededPixels {
  /// Empty means all.
  std::vector<bool> rows = {};
  int left = 0;
  int right = INT_MAX;
  /// Lets a decoder stop after the last row that is needed. Damage further on then goes unseen.
  bool may_stop_early = false;

  [[nodiscard]] bool has_row(int y) const { return rows.empty() || rows[y]; }
};

struct FastPath {
  /// In a shorter JPEG scan, the lanes have too little each to fall into step.
  static constexpr size_t usual_bytes_for_lanes = 24 << 10;

  MutableImageView pixels;
  NeededPixels needed;
  /// One that this CPU has.
  Isa isa;
  /// The caller's, because fresh memory for each file would cost page faults.
  ImageBuffer& workspace;
  size_t least_bytes_for_lanes = usual_bytes_for_lanes;
};

/// A fast path holds the whole file in memory, and a PNG inflated too, so a larger one is left to
/// the library.
inline constexpr size_t largest_fast_file = 256 << 20;

}  // namespace calotype
