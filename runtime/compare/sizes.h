#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// The sizes and sweeps of a comparison.
namespace calotype::measure {

/// Of an output: its number of elements alone, or its sides from the width on.
using Extent = std::vector<int64_t>;

/// "4096", "2^14", "1.5e6", "640x480" or "640x480x3".
Extent parse_extent(std::string_view text);

/// FROM, and on by STEP or times STEP, up to TO.
std::vector<Extent> sweep_sizes(int64_t from, int64_t to, double step, bool multiplies);

/// "FROM:TO:STEP", where a step such as "x2" multiplies.
std::vector<Extent> parse_sweep(std::string_view text);

}  // namespace calotype::measure
