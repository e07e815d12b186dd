#include "runtime/compare/loop_nests.h"

#include <array>

namespace calotype::measure {

std::string_view loop_nest_of(const Variant& variant) {
  // In the order of the variant table; see generators/loop_nests.cpp.
  static constexpr auto nests = std::to_array<const char*>({
#include "loop_nests.inc"
  });
  return nests.at(row_of(variant));
}

}  // namespace calotype::measure
