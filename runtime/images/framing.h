#pragma once

#include "calotype/dataset/recipe.h"
#include "runtime/portable/resize_shape.h"

// Which part of a picture goes where in its row. docs/reference/pixels.md has each library's rule.
namespace calotype {

struct Framing {
  detail::ResizeShape shape;
  /// The padding before the picture.
  int left = 0;
  int top = 0;
};

/// For an upright picture. Throws ErrorCode::too_large for one that is too thin to cover the size.
Framing frame(const Recipe& recipe, int width, int height);

bool is_padded(const Recipe& recipe, const Framing& framing);

/// The padding's value in a channel of the output.
int padding_of(const Recipe& recipe, int channel);

/// 1, 2, 4 or 8: the most that a decoder may shrink, leaving the filter at least a half to do.
int most_reduction(const Framing& framing);

/// Whether EXIF's `orientation` reverses the order of the upright picture's columns, or its rows.
constexpr bool reverses_columns(int orientation) {
  return orientation % 4 >= 2;
}
constexpr bool reverses_rows(int orientation) {
  return orientation % 4 == 3 || orientation % 4 == 0;
}

/// For the picture that a decoder shrank by `factor`, and that was then turned by `orientation`.
Framing after_reduction(Framing framing, int factor, int orientation);

}  // namespace calotype
