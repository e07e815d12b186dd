#pragma once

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

/// All that a resize's tables depend on, the filter aside.
struct ResizeShape {
  ResizeShape() = default;
  ResizeShape(const AxisMap& across, const AxisMap& down) : x(across), y(down) {}
  ResizeShape(int source_width, int source_height, int width, int height)
      : x{source_width, width}, y{source_height, height} {}

  /// The two halves of a resize that goes vertically first.
  [[nodiscard]] ResizeShape only_down() const { return {AxisMap{x.source, x.source}, y}; }
  [[nodiscard]] ResizeShape only_across() const { return {x, AxisMap{y.count, y.count}}; }

  bool operator==(const ResizeShape&) const = default;

  AxisMap x;
  AxisMap y;
};

}  // namespace calotype::detail
