#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/portable/resize_tables.h"

// The horizontal weights, laid out for byte shuffles. docs/internals/resize.md has an example.
namespace calotype::detail::lanes {

#ifdef __x86_64__
inline constexpr int lanes_per_vector = 2;
#else
inline constexpr int lanes_per_vector = 1;
#endif
inline constexpr int lane_bytes = 16;
inline constexpr int vector_bytes = lanes_per_vector * lane_bytes;
inline constexpr int vector_words = vector_bytes / 4;
/// With more channels, a pixel's samples do not fit a lane.
inline constexpr int most_channels = 4;

/// How far ahead a sparse row is asked for.
inline constexpr int vectors_ahead = 4;

/// Where in a row each lane of a vector is loaded from.
using Starts = std::array<int32_t, lanes_per_vector>;

/// One vector of a table. A load that straddles two cache lines would take twice as long.
struct alignas(vector_bytes) Vector {
  std::array<int32_t, vector_words> words;
};

/// How the taps are summed. The first four take two taps in a step, and the others one.
enum class Sums { linear, wide, pillow, blocks, area, real_u16, real_f32, nearest };

constexpr int taps_per_step(Sums sums) {
  return sums <= Sums::blocks ? 2 : 1;
}

/// A lane makes `outputs` neighbouring samples of a row. It loads `windows` runs of 16 bytes, and
/// shuffles the samples of `round` steps out of them. Then the windows move on by `advance`.
///
/// For `nearest`, a lane makes 16 bytes out of `windows` runs that follow each other, and the
/// last vector ends with the row. With no
/// windows, each start is that of a pixel, which is copied.
struct Tables {
  Sums sums = Sums::nearest;
  /// 4, or 3 for RGB whose neighbouring pixels lie too far apart.
  int outputs = 4;
  /// 1, 2 or 4: more as the shrink gets stronger.
  int windows = 1;
  /// As many as the windows, or 2 if a lone window holds two steps.
  int round = 1;
  /// Added to a lone window's indices for its second step.
  uint32_t next_step = 0;
  int steps = 0;
  int advance = 0;
  int vectors = 0;
  /// The bytes that are read from the start of a row, which may be more than the row has.
  int64_t reach = 0;
  int pixel_bytes = 0;
  /// Of the output, for `nearest`.
  int row_bytes = 0;
  uint8_t between_shift = 0;
  bool rounds_between = false;
  /// Whether the lanes skip so much of a row that the CPU would not fetch it in time. `starts` then
  /// goes on for vectors_ahead more vectors.
  bool looks_ahead = false;

  /// Indexed [vector][window][lane]. For `nearest`, only [vector][lane].
  std::vector<int32_t> starts;
  /// The shuffles' indices, as [vector][window]. For `nearest`, only [vector].
  std::vector<Vector> indices;
  /// Indexed [vector][step][part]. Only `pillow` has two parts: low bytes, and the rest.
  std::vector<Vector> weights;
};

/// For more than most_channels, unless the method is `nearest`, they are the tables of one channel.
Tables make_tables(const ResizeTables& tables, DType dtype, int channels);

}  // namespace calotype::detail::lanes
