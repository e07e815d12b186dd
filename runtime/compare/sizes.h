#pragma once

#include <string_view>
#include <vector>

#include "runtime/compare/plan.h"

// Parses the sizes and sweeps of a comparison.
namespace calotype::measure {

/// "4096", "2^14", "1.5e6" or "640x480".
Extent parse_extent(std::string_view text);

/// "FROM:TO:STEP", where a step such as "x2" multiplies.
std::vector<Extent> parse_sweep(std::string_view text);

}  // namespace calotype::measure
