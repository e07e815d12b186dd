#pragma once

#include <span>
#include <string_view>

#include "calotype/core/pipeline.h"
#include "calotype/dispatch/schedule.h"

namespace calotype {

/// One compiled form of a kernel.
struct Variant {
  std::string_view kernel;
  std::string_view dtype;
  /// Which arithmetic, for a kernel that has several; else empty.
  std::string_view method;
  ScheduleKind schedule;
  Isa isa;
  PipelineEntry entry;
};

using Variants = std::span<const Variant>;

inline Schedule schedule_of(const Variant& variant) {
  return {variant.schedule, variant.isa};
}

/// Everything that generators/CMakeLists.txt declares, whether or not it can run here.
Variants variants();

/// Those that differ only in schedule and instruction set. Empty if there are none.
Variants variants_of(std::string_view kernel, std::string_view dtype, std::string_view method);

/// Why this machine cannot run the variant; empty if it can.
std::string_view unavailable_reason(const Variant& variant);

/// The one for `schedule` among `candidates`, which must not be empty. It never falls back: a
/// schedule that was not built or cannot run is an error with the reason.
const Variant& choose_variant(Variants candidates, Schedule schedule, bool worth_threads);

}  // namespace calotype
