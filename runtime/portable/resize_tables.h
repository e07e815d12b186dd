#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/portable/resize_shape.h"

// The weights of a resize, from which each schedule lays out its own tables.
namespace calotype::detail {

/// Along one axis, output `i` is the sum over `k` of `of(i)[k]` times the input `first[i] + k`.
struct AxisTable {
  int taps = 0;
  std::vector<int32_t> first;
  /// Integers, or the bits of floats for the methods `area` and `real`.
  std::vector<int32_t> weights;

  [[nodiscard]] int outputs() const { return static_cast<int>(first.size()); }
  [[nodiscard]] const int32_t* of(size_t output) const { return &weights[output * taps]; }
};

/// Everything about a resize that depends on the sizes and the filter but not on the pixels.
/// Building it on the host, once, is what makes every schedule give the same bytes.
struct ResizeTables {
  /// The generator's `method`: the arithmetic that these weights are meant for.
  std::string_view method;

  /// Its inputs are the source's columns. A tap without weight may lie past the last column.
  AxisTable x;
  /// Its inputs are the entries of `source_rows`.
  AxisTable y;
  /// The source rows that the filter reads, in order, with the edge rows repeated.
  std::vector<int32_t> source_rows;
  /// 0 <= y.first[i] - (i * row_step >> 24) <= row_slack, which bounds the rows of a band.
  int64_t row_step = 0;
  int32_t row_slack = 0;

  /// `wide` and `pillow` round off this many bits between the passes, leaving 22 at the end.
  uint8_t between_shift = 0;
  /// Whether `real` rounds uint16 samples between the passes too, as Pillow does.
  bool rounds_between = false;
  /// Whether `wide` rounds a result that is exactly half-way to even, and not up.
  bool ties_to_even = false;
  /// `area` multiplies its sums by this.
  float area_scale = 1;

  [[nodiscard]] bool has_float_weights() const { return method == "area" || method == "real"; }
  /// The number of weights.
  [[nodiscard]] size_t size() const { return x.weights.size() + y.weights.size(); }
};

ResizeTables make_resize_tables(const ResizeSpec& spec);

/// Whether the generator `halve` can stand in, which needs no tables.
bool halves(const ResizeSpec& spec);

/// `spec`, or for equal sizes the copy of its bytes by `nearest`, which gives the same pixels.
ResizeSpec simplified(const ResizeSpec& spec);

}  // namespace calotype::detail
