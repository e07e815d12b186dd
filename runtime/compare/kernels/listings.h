#pragma once

#include <set>
#include <vector>

#include "runtime/compare/comparison.h"
#include "runtime/compute/dispatch/variants.h"

// The variants' loop nests and sources, for the HTML report.
namespace calotype::measure {

/// Each variant's loops, and then the files that hold their schedules.
std::vector<CodeListing> listings_of(const std::set<const Variant*>& used);

}  // namespace calotype::measure
