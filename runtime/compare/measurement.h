#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/compare/workload.h"
#include "runtime/dispatch/pick.h"
#include "runtime/measure/sampler.h"

// Checks and times the schedules on one case.
namespace calotype::measure {

struct GpuTimes {
  /// From the host and back, with whatever the driver first had to compile.
  double first_call = 0;
  Timing upload = {};
  /// With the data already there, until it is done.
  Timing kernel = {};
  Timing download = {};
};

struct Result {
  /// `automatic`, or the same as `ran`.
  Schedule schedule;
  Schedule ran = {};
  /// Whether it gave the reference's bytes. If not, it has no times.
  bool verified = false;
  /// From data on the host to the result on the host.
  Timing total = {};
  std::optional<GpuTimes> gpu = std::nullopt;
  /// Why `ran` ran.
  std::string reason = {};
  /// What did the main work, if that is known.
  const Variant* variant = nullptr;

  [[nodiscard]] bool is_auto() const { return schedule.kind == ScheduleKind::automatic; }
};

struct Unavailable {
  Schedule schedule;
  std::string reason;
};

/// Schedules side by side on one case.
struct Measurement {
  Case what;
  /// The case as the kernel counts it.
  Work work = {};
  std::vector<Result> results = {};
  /// The schedules that cannot run this case.
  std::vector<Unavailable> unavailable = {};
  bool settled = false;

  /// Null if it did not run.
  [[nodiscard]] const Result* find(const Schedule& schedule) const;
};

struct Method {
  double seconds = 1;
  /// If set, each call follows a flush of the caches of the device that it starts on.
  std::function<void(const Device&)> flush = {};
  /// False trusts every schedule, for a caller that has checked them on another size.
  bool verify = true;
  Clock now = steady_seconds;
};

/// Checks each schedule's output, then times the right ones.
Measurement measure(const Workload& workload, std::span<const Schedule> schedules,
                    const Method& method);

}  // namespace calotype::measure
