#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/compare/measure/measurement.h"

// Finds the fastest among more candidates than there is time to measure well.
namespace calotype::measure {

struct SearchSpace {
  /// New candidates, which take about `seconds` to make, and at most `most_seconds`. It is told the
  /// leaders, the fastest first. With no list, the search ends.
  std::function<std::optional<std::vector<Candidate>>(double seconds, double most_seconds,
                                                      std::span<const Candidate> leaders)>
      propose;
  /// Told of each candidate that is out of the race.
  std::function<void(const Candidate&)> release;
};

struct Searched {
  /// Their times so far are what chose them, and so flatter them: measure them afresh.
  std::vector<Candidate> finalists = {};
  /// The finalists and the known candidates that keep up with them, the fastest first.
  std::vector<Candidate> leaders = {};
  /// The proposals that were wrong, or did not build or run.
  std::vector<Result> failures = {};
  size_t tried = 0;
  /// Dropped after two calls.
  size_t clear_losers = 0;
  /// They do not take the sizes that they must.
  size_t refusers = 0;
};

inline constexpr size_t most_finalists = 4;

/// Goes on for method.seconds. A proposal must keep up with the best of `known`.
Searched search(const Workload& workload, std::span<const Candidate> known,
                const SearchSpace& space, const Method& method);

}  // namespace calotype::measure
