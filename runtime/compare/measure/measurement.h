#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/compare/measure/workload.h"

// Checks and times candidates on one workload.
namespace calotype::measure {

struct Unavailable {
  Candidate candidate;
  std::string reason;
  /// Whether it ran this workload in a baseline, or in an older version.
  bool ran_earlier = false;
};

/// Candidates side by side.
struct Measurement {
  Subject subject = {};
  std::vector<Result> results = {};
  /// The candidates that cannot take this workload.
  std::vector<Unavailable> unavailable = {};
  bool settled = false;

  /// Null if it has no result.
  [[nodiscard]] const Result* find(std::string_view label) const;
  [[nodiscard]] bool all_verified() const;
};

struct Method {
  double seconds = 1;
  /// If not, the candidates are only checked.
  bool is_timed = true;
  /// If set, each call follows a flush of the caches of the device that it starts on.
  std::function<void(const Device&)> flush = {};
  Clock now = steady_seconds;
};

/// Checks each candidate's output, then times the right ones.
Measurement measure(const Workload& workload, std::span<const Candidate> candidates,
                    const Method& method);

}  // namespace calotype::measure
