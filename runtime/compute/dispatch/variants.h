#pragma once

#include <atomic>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calotype/core/error.h"
#include "calotype/dispatch/schedule.h"
#include "runtime/compute/dispatch/pipeline.h"
#include "runtime/compute/gpu/launcher.h"

// The table of every compiled kernel, and which of them this machine can run.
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

/// An autoscheduler's or a trial. Only the kernel itself has such a schedule, and no helper does.
constexpr bool is_only_for_comparing(ScheduleKind kind) {
  return kind > ScheduleKind::opencl;
}

/// Everything that generators/CMakeLists.txt declares, whether or not it can run here.
Variants variants();

/// Its place among variants().
size_t row_of(const Variant& variant);

/// A group: those that differ only in schedule and instruction set. Empty if there are none.
Variants variants_of(std::string_view kernel, std::string_view dtype, std::string_view method);

std::vector<Variants> variant_groups();

/// Of those that this CPU runs.
Isa widest_isa();

/// Why this machine cannot run the variant; empty if it can.
std::string unavailable_reason(const Variant& variant);

/// The one for `schedule`, which pick.h has made out of any `automatic`. It never falls back: a
/// schedule that was not built or that this CPU cannot run is an error with the reason.
const Variant& choose_variant(Variants candidates, const Schedule& schedule);

namespace detail {

/// How often this process has run a GPU's variant. The tests check by it that each one ran.
std::atomic<uint64_t>& launches_of(const Variant& variant);

/// Rethrows the exception in flight, as `unavailable` if an autoscheduler's limits may explain it.
[[noreturn]] void rethrow_failure_of(const Variant& variant);

/// As run_pipeline(), with buffers whose `host` is an address on `device`.
template <typename... Argument>
void run_variant(const Variant& variant, const Device& device, const Argument*... arguments) {
  if (device.is_cpu()) {
    try {
      run_pipeline(variant.kernel, variant.entry, arguments...);
    } catch (const Error&) {
      rethrow_failure_of(variant);
    }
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
  ++launches_of(variant);
}

}  // namespace detail

}  // namespace calotype
