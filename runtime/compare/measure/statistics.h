#pragma once

#include <cstddef>
#include <vector>

// Medians, spreads and ties.
namespace calotype::measure {

/// In seconds for one call.
struct Timing {
  double median = 0;
  /// The quartiles: half of the samples lie between them.
  double low = 0;
  double high = 0;
  int samples = 0;

  /// Half the distance between the quartiles, as a share of the median.
  [[nodiscard]] double spread() const { return median > 0 ? (high - low) / 2 / median : 0; }
  /// The median's standard error, as a share of it.
  [[nodiscard]] double uncertainty() const;
};

/// There must be a sample.
Timing summarise(std::vector<double> samples);

struct Sample {
  size_t trial;
  double seconds;
};

/// Takes interleaved samples in the order that they were taken, some of each trial.
///
/// A shared machine slows down for milliseconds at a time, and that hits all the trials alike. So
/// each sample is divided by how slow other trials' samples next to it were, unless that would only
/// widen the spreads.
std::vector<Timing> summarise_interleaved(const std::vector<Sample>& samples, size_t trials);

/// Whether their spreads overlap. Each counts as at least 2.5% either way, since where the data
/// happens to lie in memory changes a whole run by that much.
bool is_tie(const Timing& a, const Timing& b);

}  // namespace calotype::measure
