#pragma once

#include <cstdint>
#include <string>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "runtime/compute/dispatch/profile.h"

// What `auto` stands for in one call.
namespace calotype {

struct Work {
  /// Of its kernel, type and method. If it is empty, the profile is not asked.
  Variants group = {};
  /// What it reads and writes.
  int64_t bytes = 0;
  /// What would have to go to a GPU and back; 0 if it must not go.
  int64_t copied_bytes = 0;
  /// Where the data is.
  DeviceKind data = DeviceKind::cpu;
  /// The built-in rule's threshold.
  int64_t threads_pay_from = least_parallel_bytes;
};

enum class Reason { asked, pinned, data_on_gpu, rule, measured, gpu_pays };

struct Pick {
  Work work = {};
  /// Never `automatic`.
  Schedule schedule = {};
  Reason reason = Reason::asked;
  bool may_spread = true;
  const Profile* profile = nullptr;
  /// Estimates, if a GPU was weighed. The GPU's counts the copies, and any start.
  double cpu_seconds = 0;
  double gpu_seconds = 0;
};

/// What a pick depends on beside the work.
struct Circumstances {
  const Profile* profile = nullptr;
  /// Whether there are threads to spare.
  bool may_spread = true;
  bool may_use_gpu = true;
  bool gpu_started = false;
};

Pick pick_automatically(const Work& work, const Circumstances& circumstances);

/// `asked`, unless that is `automatic`: then by the built-in rule alone.
Schedule pick_by_rule(int64_t bytes, const Schedule& asked = {});

/// `asked`, unless that is `automatic`. The result is last_pick().
const Pick& pick(const Work& work, const Schedule& asked);

/// The latest on this thread.
const Pick& last_pick();

/// Why, in words.
std::string explain(const Pick& pick);

/// Whether the schedule's GPU was full or would not start, so that nothing has been written.
bool gpu_gave_way(const Error& error, const Schedule& schedule);

/// Returns `run(the picked schedule)`. If a GPU that nobody asked for gives way, the CPU steps in.
template <typename Run>
Schedule run_picked(Work work, const Schedule& asked, const Run& run) {
  const Pick& picked = pick(work, asked);
  const Schedule schedule = picked.schedule;
  if (picked.reason != Reason::gpu_pays) {
    return run(schedule);
  }
  try {
    return run(schedule);
  } catch (const Error& error) {
    if (!gpu_gave_way(error, schedule)) {
      throw;
    }
  }
  work.copied_bytes = 0;
  return run_picked(work, asked, run);
}

}  // namespace calotype
