#include "runtime/portable/resize_groups.h"

#include <algorithm>
#include <bit>

namespace calotype::detail {

ColumnGroups make_column_groups(const ResizeTables& tables) {
  constexpr size_t widest_vector = 64;
  const AxisTable& table = tables.x;
  const bool is_float = tables.has_float_weights();
  const bool is_split = tables.method == "pillow";
  const int group = is_float || tables.method == "nearest" ? 1 : 2;
  const auto for_each_weight = [&](const auto& use) {
    for (int x = 0; x < table.outputs(); ++x) {
      for (int tap = 0; tap < table.taps; ++tap) {
        if (const int32_t weight = table.of(x)[tap]; weight != 0) {
          use(x, (table.first[x] & (group - 1)) + tap, weight);
        }
      }
    }
  };

  ColumnGroups groups;
  const size_t padded = (table.first.size() + widest_vector - 1) / widest_vector * widest_vector;
  groups.first.resize(padded);
  std::ranges::transform(table.first, groups.first.begin(),
                         [&](int32_t column) { return column / group; });
  int last = tables.method == "linear" ? 2 : 0;
  for_each_weight(
      [&](int /*x*/, int offset, int32_t /*weight*/) { last = std::max(last, offset); });
  groups.count = last / group + 1;
  groups.weights_per_group = is_split ? 2 * group : group;

  const size_t size = padded * groups.count * groups.weights_per_group;
  is_float ? groups.float_weights.resize(size) : groups.whole_weights.resize(size);
  for_each_weight([&](int x, int offset, int32_t weight) {
    const size_t at =
        ((offset >> (group - 1)) * padded + x) * groups.weights_per_group + (offset & (group - 1));
    if (is_float) {
      groups.float_weights[at] = std::bit_cast<float>(weight);
    } else if (is_split) {
      groups.whole_weights[at] = static_cast<int16_t>(weight & 0xff);
      groups.whole_weights[at + group] = static_cast<int16_t>(weight >> 8);
    } else {
      groups.whole_weights[at] = static_cast<int16_t>(weight);
    }
  });
  return groups;
}

}  // namespace calotype::detail
