#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/compare/kernels/kernel_measurement.h"

// From measurements to what a profile holds.
namespace calotype::measure {

/// Takes one kernel, type and method at rising sizes. The picks change only where that pays over
/// several sizes or by much at one, so a burst of noise leaves no mark.
std::vector<TunedSize> tuned_sizes(std::span<const KernelMeasurement> sweep);

/// Sets the cost of a trip to the GPU from the measurements that used it. False if none did.
bool fit_copies(TunedGpu& gpu, std::span<const KernelMeasurement> measurements);

/// Measures `size`'s picks again beside the built-in rule's, where they differ. One that does not
/// win this time too gives way to the rule's.
void confirm(TunedSize& size, const Work& work, bool may_spread,
             const std::function<KernelMeasurement(std::span<const Schedule>)>& measure_again);

}  // namespace calotype::measure
