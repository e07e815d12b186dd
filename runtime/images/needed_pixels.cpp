#include "runtime/images/needed_pixels.h"

#include <algorithm>

#include "runtime/images/framing.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype {

NeededPixels needed_pixels(const detail::ResizeShape& shape, Filter filter, int orientation) {
  auto [columns, rows] = detail::source_in_use(shape, filter);
  if (reverses_columns(orientation)) {
    std::ranges::reverse(columns);
  }
  if (reverses_rows(orientation)) {
    std::ranges::reverse(rows);
  }
  if (orientation >= 5) {
    columns.swap(rows);
  }
  const auto left = std::ranges::find(columns, 1);
  const auto right = std::ranges::find(columns.rbegin(), columns.rend(), 1).base();
  return {{rows.begin(), rows.end()},
          static_cast<int>(left - columns.begin()),
          static_cast<int>(right - columns.begin())};
}

}  // namespace calotype
