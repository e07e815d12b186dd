#include "calotype/dataset/needed_pixels.h"

#include <algorithm>

#include "calotype/ops/resize_views.h"

namespace calotype {

NeededPixels needed_pixels(const detail::ResizeShape& shape, Filter filter, int orientation) {
  auto [columns, rows] = detail::source_in_use(shape, filter);
  if (orientation % 4 >= 2) {
    std::reverse(columns.begin(), columns.end());
  }
  if (orientation % 4 == 3 || orientation % 4 == 0) {
    std::reverse(rows.begin(), rows.end());
  }
  if (orientation >= 5) {
    columns.swap(rows);
  }
  return {std::move(rows),
          static_cast<int>(std::find(columns.begin(), columns.end(), true) - columns.begin()),
          static_cast<int>(columns.rend() - std::find(columns.rbegin(), columns.rend(), true))};
}

}  // namespace calotype
