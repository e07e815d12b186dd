#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "calotype/gpu/device.h"
#include "runtime/base/files/json.h"
#include "runtime/compare/measure/sampler.h"

// What can be measured: candidates, on a workload. Calotype's kernels and users' generators both
// come in through these types.
namespace calotype::measure {

/// One way to do the work.
struct Candidate {
  /// Tells it from the others: "simd.avx2", "hand.avx2 tile=8".
  std::string label;
  /// "simd", "hand".
  std::string name = {};
  std::string isa = {};
  std::vector<std::pair<std::string, std::string>> params = {};
  Device device = {};
  /// Of candidates that tie, the one that demands least of the machine is preferred.
  int demand = 0;
  /// It stands for one of the others, so it is not ranked.
  bool is_auto = false;
  /// What a search changed in a hand schedule, in words.
  std::vector<std::string> edits = {};
  /// What it takes to build an automatic schedule again.
  Json recipe = Json::object();
  /// Whether it is of an older version. If not, the label of its twin there, if it has one.
  bool is_old = false;
  std::string old_label = {};

  bool operator==(const Candidate& other) const { return label == other.label; }
};

/// How reports describe a workload.
struct Subject {
  std::string kernel;
  std::string dtype = {};
  /// "resize u8 linear". Workloads of one series differ in size alone.
  std::string series = {};
  /// "resize u8 linear, 1024x768 to 512x512".
  std::string title = {};
  /// Of the output.
  int64_t elements = 0;
  /// What one call must read and write.
  double bytes = 0;
  /// With `kernel` and `dtype`, it finds the same workload in a baseline.
  Json shape = Json::object();
  /// The threads that a call may use.
  int threads = 0;
  /// For a resize: its filter, and how many of the user's pictures one call takes.
  std::string filter = {};
  int64_t pictures = 0;
};

struct GpuTimes {
  /// From the host and back, with whatever the driver first had to compile.
  double first_call = 0;
  Timing upload = {};
  /// With the data already there, until it is done.
  Timing kernel = {};
  Timing download = {};
};

/// Of a candidate that was built for the comparison.
struct Costs {
  double compile_seconds = 0;
  int64_t code_bytes = 0;
  /// The most that one call has on the heap.
  int64_t peak_bytes = 0;
};

/// How far a generator's schedule was checked, beyond the size that is timed.
struct Coverage {
  /// Such as "67x35".
  std::vector<std::string> checked_sizes = {};
  std::vector<std::string> refused_sizes = {};
  /// Such as "padded rows".
  std::vector<std::string> variations = {};
  /// The checks that there was no time for.
  size_t left_out = 0;
  /// Such as "a width of at least 16". It says only what the algorithm does not need.
  std::string needs = {};
  /// Of the algorithm's outputs: by name, a digest or a list of numbers.
  Json fingerprint = Json::object();
};

/// The same candidate in a baseline, or of an older version.
struct Earlier {
  Timing total;
  /// How its outputs differ from today's; empty if they do not.
  std::string difference = {};
  /// The sizes that it was checked at.
  std::vector<std::string> sizes = {};
};

struct Result {
  Candidate candidate;
  /// Whether it gave the right output. If not, it has no times.
  bool verified = false;
  /// From data on the host to the result on the host.
  Timing total = {};
  std::optional<GpuTimes> gpu = std::nullopt;
  /// For `auto`: the label of what ran, and why.
  std::string picked = {};
  std::string reason = {};
  /// Why it did not build or run.
  std::string error = {};
  /// For a wrong output, the first element that differs. For a right one, any rounding.
  std::string difference = {};
  /// The loop that may race. Unless races are allowed, the candidate is not verified.
  std::string race = {};
  /// Why it cannot win, though it is right.
  std::string bar = {};
  std::optional<Coverage> coverage = std::nullopt;
  std::optional<Costs> costs = std::nullopt;
  std::optional<Earlier> earlier = std::nullopt;

  [[nodiscard]] bool is_ranked() const {
    return verified && total.samples > 0 && !candidate.is_auto && bar.empty();
  }
  /// In time since `earlier`: 0.3 is 30% slower.
  [[nodiscard]] double change() const {
    return earlier ? total.median / earlier->total.median - 1 : 0;
  }
};

/// A candidate that has been run once. If it was right, the trials time it.
struct Checked {
  Result result;
  Trial total = {};
  /// The steps of `total`, if result.gpu is set.
  Trial upload = {};
  Trial kernel = {};
  Trial download = {};
  /// If this is set, the candidate cannot take the workload, which is no failure.
  std::string refusal = {};
};

/// A trial throws this to leave the measurement, which goes on without it.
struct CandidateFailed : std::runtime_error {
  CandidateFailed(std::string failed, const std::string& cause)
      : std::runtime_error(cause), label(std::move(failed)) {}

  std::string label;
};

struct Workload {
  Subject subject;
  /// Runs a candidate on the inputs, and checks its output.
  std::function<Checked(const Candidate&)> check;
};

}  // namespace calotype::measure
