#pragma once

#include <span>
#include <string>
#include <string_view>

#include "calotype/core/pipeline.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/gpu/launcher.h"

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

/// Where a schedule runs when the data is on the host.
Device device_for(ScheduleKind kind);
/// `automatic` for the CPU.
ScheduleKind schedule_for(DeviceKind kind);

inline Schedule schedule_of(const Variant& variant) {
  return {variant.schedule,
          device_for(variant.schedule).is_cpu() ? std::optional(variant.isa) : std::nullopt};
}

/// Everything that generators/CMakeLists.txt declares, whether or not it can run here.
Variants variants();

/// Those that differ only in schedule and instruction set. Empty if there are none.
Variants variants_of(std::string_view kernel, std::string_view dtype, std::string_view method);

/// Why this machine cannot run the variant; empty if it can.
std::string unavailable_reason(const Variant& variant);

/// The one for `schedule` among `candidates`, which must not be empty. It never falls back: a
/// schedule that was not built or that this CPU cannot run is an error with the reason.
const Variant& choose_variant(Variants candidates, Schedule schedule, bool worth_threads);

namespace detail {

/// As run_pipeline(), with buffers whose `host` is an address on `device`.
template <typename... Argument>
void run_variant(const Variant& variant, const Device& device, const Argument*... arguments) {
  if (device.is_cpu()) {
    run_pipeline(variant.kernel, variant.entry, arguments...);
    return;
  }
  Launcher launcher(device);  // NOLINT(misc-const-correctness): the hooks change it
  (launcher.adopt(arguments), ...);
  try {
    run_pipeline(variant.kernel, variant.entry, arguments...);
  } catch (...) {
    launcher.check();
    throw;
  }
}

}  // namespace detail

}  // namespace calotype
