#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/compare/comparison.h"

// What has changed since a baseline or an older version, and whether that passes. A `limit` is the
// slowdown that passes, in percent.
namespace calotype::measure {

/// Makes each result of the older version the `earlier` of its twins. One that failed stays a row.
Measurement paired(Measurement measurement);

/// Whether one more round could move a result to the other side of the limit.
bool is_undecided(std::span<const Measurement> rounds, double limit);

/// Each result comes from the round where its change was the median. A failure in any round counts.
Measurement middle_of(std::span<const Measurement> rounds);

/// Names the first output whose fingerprint differs; empty if none does.
std::string first_change(const Json& earlier, const Json& now, std::optional<double> tolerance);

/// Those that it took earlier, and now refuses.
std::vector<std::string> lost_sizes(const Result& result);

bool has_earlier_times(const Comparison& comparison);

/// A line for each reason to fail.
std::vector<std::string> regressions(const Comparison& comparison, double limit);

}  // namespace calotype::measure
