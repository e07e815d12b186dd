#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/compare/measure/search.h"
#include "runtime/compare/photos.h"
#include "runtime/compare/request.h"
#include "runtime/compute/dispatch/profile.h"

// All that a comparison found, and the loop that measures its cases.
namespace calotype::measure {

struct MachineGpu {
  Device device;
  std::string name;
  /// An OpenCL device may be the host's own processor.
  bool is_cpu = false;
};

struct Machine {
  /// As a profile's key has them.
  ProfileKey key = {};
  std::string cpu = {};
  /// In bytes a second, read and written.
  double bandwidth = 0;
  /// Whether `auto` had a profile.
  bool tuned = false;
  /// The GPUs whose schedules were timed.
  std::vector<MachineGpu> gpus = {};

  /// Null for the CPU.
  [[nodiscard]] const MachineGpu* find_gpu(const Device& device) const;
};

/// A loop nest, or a source.
struct CodeListing {
  std::string title;
  std::string text;
};

struct FuncCost {
  std::string name;
  /// Of the pipeline's time.
  double share = 0;
  int64_t peak_bytes = 0;
};

/// Something that slows a Func, in words.
struct Hindrance {
  std::string func;
  std::string words;
};

/// Why a candidate is as fast as it is.
struct Explanation {
  std::string label;
  std::string loop_nest;
  /// Empty if it was not profiled.
  std::vector<FuncCost> funcs = {};
  std::vector<Hindrance> hindrances = {};
};

struct GeneratorFindings {
  std::string name;
  std::filesystem::path file;
  std::vector<std::string> notes = {};
  /// The winner's comes first.
  std::vector<Explanation> explanations = {};
  /// The place among the measurements of the last that has a winner.
  size_t explained_case = 0;
  /// The winner as parameters or source, and as CMake.
  std::string paste = {};
  std::optional<Searched> search = std::nullopt;
  /// How many candidates earlier searches tried, and what no search has.
  size_t tried_earlier = 0;
  std::vector<std::string> untried = {};
};

struct Comparison {
  Machine machine = {};
  bool cold = false;
  /// All that was read to empty the caches.
  int64_t flushed_bytes = 0;
  bool is_sweep = false;
  bool is_timed = true;
  /// What the results' earlier times are of, such as "old.json"; empty if nothing was asked for.
  std::string earlier = {};
  /// The label of the candidate that speed-ups are over.
  std::string base = {};
  std::vector<Measurement> measurements = {};
  /// On this machine, whatever the case.
  std::vector<Unavailable> unavailable = {};
  /// For each series.
  std::map<std::string, std::vector<CodeListing>> listings = {};
  std::optional<Photos> photos = std::nullopt;
  /// The pictures that could not be read.
  std::vector<SkippedFile> skipped = {};
  std::optional<GeneratorFindings> generator = std::nullopt;

  /// Empty if every candidate was right.
  [[nodiscard]] std::string complaint() const;
};

/// All but the bandwidth.
Machine describe_machine(std::span<const Candidate> candidates);

/// With the caches flushed if the comparison is cold. It points into the comparison.
Method method_for(Comparison& comparison);

/// The time to sample for, in all.
double seconds_for(const Request& request, size_t cases);

/// Adds a measurement for each case. `measure_case` may be asked for one case twice in a row.
void measure_cases(Comparison& comparison, size_t cases, double seconds, const Progress& progress,
                   const std::function<Measurement(size_t, const Method&)>& measure_case);

/// Tells the workloads of several thread counts apart.
void set_threads_of(Subject& subject, const Request& request, int threads);

}  // namespace calotype::measure
