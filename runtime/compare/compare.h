#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/compare/photos.h"
#include "runtime/compare/plan.h"

// Runs a whole comparison: plans its cases, and measures each.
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

  /// Null for a schedule of the CPU.
  [[nodiscard]] const MachineGpu* gpu_for(const Schedule& schedule) const;
};

struct Comparison {
  Machine machine = {};
  bool cold = false;
  /// All that was read to empty the caches.
  int64_t flushed_bytes = 0;
  bool is_sweep = false;
  std::vector<Measurement> measurements = {};
  /// On this machine, whatever the case.
  std::vector<Unavailable> unavailable = {};
  std::optional<Photos> photos = std::nullopt;

  [[nodiscard]] bool all_verified() const;
};

using Progress = std::function<void(size_t done, size_t total)>;

/// Whatever it refuses, it refuses before it measures. `calotype compare` is this.
Comparison compare(const Request& request, const Progress& progress = {});

}  // namespace calotype::measure
