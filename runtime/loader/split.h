#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

// Sets aside the same share of each class, as for validation.
namespace calotype {

/// The positions of the rest, and of the part, both in rising order. The part has `share` of all
/// the positions, rounded, unless that would leave a class with no image in the rest.
std::pair<std::vector<int64_t>, std::vector<int64_t>> split_positions(
    std::span<const int64_t> labels, double share, uint64_t seed);

}  // namespace calotype
