#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/loader/sample_source.h"

// Sets aside the same share of each class, as for validation.
namespace calotype {

/// The positions of the rest, and of the part, both in rising order. The part has `share` of all
/// the positions, rounded, unless that would leave a class with no image in the rest. An image's
/// side depends on its name, so that few change sides when others come or go.
std::pair<std::vector<int64_t>, std::vector<int64_t>> split_positions(const SampleSource& source,
                                                                      double share, uint64_t seed);

}  // namespace calotype
