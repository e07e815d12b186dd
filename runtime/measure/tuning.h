#pragma once

#include <optional>
#include <span>
#include <vector>

#include "calotype/measure/measurement.h"

// From measurements to what a profile holds.
namespace calotype::measure {

/// Takes one kernel, type and method at rising sizes. The picks change only where that pays over
/// several sizes or by much at one, so a burst of noise leaves no mark.
std::vector<TunedSize> tuned_sizes(std::span<const Measurement> sweep);

/// Sets the cost of a trip to the GPU from the measurements that used it. False if none did.
bool fit_copies(TunedGpu& gpu, std::span<const Measurement> measurements);

}  // namespace calotype::measure
