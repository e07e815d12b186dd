#pragma once

#include "calotype/ops/filter.h"
#include "calotype/tensor/dtype.h"

// The sizes of a resize.
namespace calotype::detail {

/// One axis of a resize.
struct AxisMap {
  int source = 0;
  int scaled = 0;
  /// The part of the scaled axis that is wanted.
  int first = 0;
  int count = scaled;
  /// Source samples to an output sample; 0 leaves it to the filter's library. Only `linear` and the
  /// antialiased filters heed it.
  double step = 0;
  /// Where in the source the picture begins. Only the antialiased filters heed it.
  double origin = 0;

  [[nodiscard]] bool is_plain() const { return count == scaled && step == 0; }
  bool operator==(const AxisMap&) const = default;
};

struct ResizeShape {
  ResizeShape() = default;
  ResizeShape(const AxisMap& across, const AxisMap& down) : x(across), y(down) {}
  ResizeShape(int source_width, int source_height, int width, int height)
      : x{source_width, width}, y{source_height, height} {}

  /// The two halves of a resize that goes vertically first.
  [[nodiscard]] ResizeShape only_down() const { return {AxisMap{x.source, x.source}, y}; }
  [[nodiscard]] ResizeShape only_across() const { return {x, AxisMap{y.count, y.count}}; }

  [[nodiscard]] bool changes_nothing() const {
    return x.source == x.count && y.source == y.count && x.source == x.scaled &&
           y.source == y.scaled;
  }

  bool operator==(const ResizeShape&) const = default;

  AxisMap x;
  AxisMap y;
};

/// All that is known of a resize before its pixels.
struct ResizeSpec {
  ResizeShape shape;
  Filter filter = Filter::linear;
  /// uint8, uint16 or float32. The nearest filters take any pixel as so many uint8 channels.
  DType dtype = DType::u8;
  /// Of the output.
  int channels = 1;

  bool operator==(const ResizeSpec&) const = default;
};

constexpr bool is_nearest(Filter filter) {
  return filter == Filter::nearest || filter == Filter::pil_nearest;
}

constexpr ResizeSpec spec_for(const ResizeShape& shape, Filter filter, DType dtype,
                              int64_t channels) {
  const auto count = static_cast<int>(channels);
  return is_nearest(filter) ? ResizeSpec{shape, filter, DType::u8, count * size_of(dtype)}
                            : ResizeSpec{shape, filter, dtype, count};
}

/// Pillow turns the order round for very tall images, and its pixels depend on the order. Such a
/// resize is two: to the new height, and then to the new width.
constexpr bool goes_vertical_first(Filter filter, const ResizeShape& shape) {
  return filter >= Filter::pil_box && shape.y.source > int64_t{100} * shape.x.source &&
         shape.y.scaled < shape.y.source;
}

}  // namespace calotype::detail
