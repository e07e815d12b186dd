#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/compare/measure/statistics.h"

// Times several calls side by side.
namespace calotype::measure {

/// Seconds since any fixed moment.
using Clock = std::function<double()>;

double steady_seconds();

struct Trial {
  /// Returns when its work is done.
  std::function<void()> run;
  /// If it is set, it precedes every call, outside the timing, and nothing is warmed.
  std::function<void()> before = {};
  /// In place of `run`, for work in another process: makes `warm_ups` calls, and then returns the
  /// seconds that `calls` more take.
  std::function<double(int warm_ups, int calls)> time_calls = {};
};

struct Sampled {
  /// In the order of the trials.
  std::vector<Timing> timings;
  /// False if the time ran out first.
  bool settled = false;
};

inline constexpr int least_rounds = 5;

/// Times the trials in rounds, each in a new order, so that drift hits them all alike. It stops
/// when every median is known to 0.5%, or after `seconds`, but never before `least_rounds`.
Sampled sample(std::span<const Trial> trials, double seconds, const Clock& now = steady_seconds);

}  // namespace calotype::measure
