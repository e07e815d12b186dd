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

/// Everything that generators/CMakeLists.txt declares, whether or not it can run here.
std::span<const Variant> variants();

/// Why this machine cannot run the variant; empty if it can.
std::string_view unavailable_reason(const Variant& variant);

/// The variant for `schedule`, which must not be `automatic`. It never falls back: a schedule that
/// was not built or cannot run is an error with the reason.
const Variant& find_variant(std::string_view kernel, std::string_view dtype,
                            std::string_view method, const Schedule& schedule);

}  // namespace calotype
