#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "calotype/ops/filter.h"
#include "runtime/portable/resize_shape.h"

// The weight tables that the resize kernel reads.
namespace calotype::detail {

/// Everything about a resize that depends on the sizes and the filter but not on the pixels.
/// Building it on the host, once, is what makes every schedule give the same bytes.
struct ResizeTables {
  /// The generator's `method`: the arithmetic that these weights are meant for.
  std::string_view method;

  /// Horizontal taps come in groups of 2 columns (of 1 for `nearest` and `area`). Output column x
  /// reads `x_groups` groups, from group `x_first[x]` on. Both tables are padded to whole vectors.
  std::vector<int32_t> x_first;
  int x_groups = 0;
  /// Indexed [group][x][weight]. `pillow` has a group's two low bytes and then its two high parts.
  int weights_per_group = 0;
  std::vector<int16_t> x_weights;
  std::vector<float> x_area_weights;

  /// The source rows that the filter reads, in order, with the edge rows repeated.
  std::vector<int32_t> source_rows;
  /// Output row y reads `y_taps` entries of `source_rows`, from `y_first[y]` on.
  std::vector<int32_t> y_first;
  int y_taps = 0;
  /// Indexed [y][tap].
  std::vector<int32_t> y_weights;
  std::vector<float> y_area_weights;
  /// 0 <= y_first[y] - (y * row_step >> 24) <= row_slack, which bounds the rows of a band.
  int64_t row_step = 0;
  int32_t row_slack = 0;

  /// `wide` and `pillow` round off this many bits between the passes, leaving 22 at the end.
  uint8_t between_shift = 0;
  /// Whether `wide` rounds a result that is exactly half-way to even, and not up.
  bool ties_to_even = false;
  /// `area` multiplies its sums by this.
  float area_scale = 1;

  /// The number of weights.
  [[nodiscard]] size_t size() const {
    return x_weights.size() + x_area_weights.size() + y_weights.size() + y_area_weights.size();
  }
};

/// Pillow turns the order round for very tall images, and its pixels depend on the order. Such a
/// resize is two: to the new height, and then to the new width.
inline bool goes_vertical_first(Filter filter, int source_width, int source_height, int height) {
  return filter >= Filter::pil_box && source_height > int64_t{100} * source_width &&
         height < source_height;
}

/// Without the short cut for equal sizes, which gives the same pixels by the method `nearest`.
ResizeTables make_filter_tables(Filter filter, const ResizeShape& shape);

ResizeTables make_resize_tables(Filter filter, const ResizeShape& shape);

}  // namespace calotype::detail
