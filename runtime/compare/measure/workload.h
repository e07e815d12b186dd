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
  /// Such as "67x35"; empty if only the timed size was checked.
  std::vector<std::string> checked_sizes = {};
  std::optional<Costs> costs = std::nullopt;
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
