#pragma once

#include <cstdint>
#include <vector>

#include "runtime/portable/resize_tables.h"

// The horizontal weights as the generator `resize` reads them.
namespace calotype::detail {

/// Integer taps come in aligned groups of 2 columns, and other taps in groups of 1. Output column x
/// reads `count` groups, from group `first[x]` on. Both lists are padded to whole vectors.
struct ColumnGroups {
  std::vector<int32_t> first;
  int count = 0;
  /// `pillow` has a group's two low bytes and then its two high parts.
  int weights_per_group = 0;
  /// Indexed [group][x][weight]. The method's list is filled, and the other is empty.
  std::vector<int16_t> whole_weights;
  std::vector<float> float_weights;
};

ColumnGroups make_column_groups(const ResizeTables& tables);

}  // namespace calotype::detail
