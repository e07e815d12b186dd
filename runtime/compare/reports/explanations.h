#pragma once

#include <vector>

#include "runtime/compare/comparison.h"
#include "runtime/compare/reports/table.h"

// What `compare` says about a generator, beyond its times.
namespace calotype::reports {

/// What was checked, what failed, what each candidate costs, and last the winner to paste.
std::vector<Section> explain_generator(const measure::Comparison& comparison,
                                       const measure::GeneratorFindings& generator);

/// The sizes that each right schedule was checked at, and what it needs.
Table checks_table();
Row checks_row(const measure::Result& result);

/// A long loop nest keeps the whole loops of its slowest Func, and of as many more as fit.
std::string shortened_loops(const measure::Explanation& explanation);

}  // namespace calotype::reports
