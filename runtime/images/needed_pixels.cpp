#include "runtime/images/needed_pixels.h"

#include <algorithm>

#include "runtime/images/framing.h"

namespace calotype {

detail::SourceInUse in_whole_picture(const detail::SourceInUse& used, const Region& region,
                                     Size picture) {
  detail::SourceInUse whole{std::vector<uint8_t>(picture.width),
                            std::vector<uint8_t>(picture.height)};
  std::ranges::copy(used.columns, whole.columns.begin() + region.left);
  std::ranges::copy(used.rows, whole.rows.begin() + region.top);
  return whole;
}

NeededPixels needed_pixels(detail::SourceInUse used, int orientation) {
  auto& [columns, rows] = used;
  if (columns.empty()) {
    return {};
  }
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
