#pragma once

#include <set>
#include <span>

#include "runtime/compare/kernels/workload.h"
#include "runtime/compare/measure/measurement.h"
#include "runtime/compute/dispatch/pick.h"

// Measures a kernel's schedules: each becomes a candidate, whose bytes must be the reference's.
namespace calotype::measure {

Candidate candidate_for(const Schedule& schedule);

inline Schedule schedule_of(const Result& result) {
  return parse_schedule(result.candidate.label);
}

struct KernelMeasurement : Measurement {
  Case what = {};
  /// The case as the kernel counts it.
  Work work = {};
  /// What did the main work, as far as that is known.
  std::set<const Variant*> variants = {};

  /// Null if it did not run.
  [[nodiscard]] const Result* of(const Schedule& schedule) const { return find(name(schedule)); }
};

/// `trusted` is for a caller that has checked the schedules on another size.
enum class Outputs { checked, trusted };

KernelMeasurement measure(const KernelWorkload& workload, std::span<const Schedule> schedules,
                          const Method& method, Outputs outputs = Outputs::checked);

}  // namespace calotype::measure
