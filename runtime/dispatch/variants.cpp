#include "calotype/dispatch/variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"

#define CALOTYPE_VARIANT(kernel, dtype, method, schedule, isa, entry) extern "C" int entry(void**);
#include "variant_rows.inc"
#undef CALOTYPE_VARIANT

namespace calotype {
namespace {

constexpr auto table = std::to_array<Variant>({
#define CALOTYPE_VARIANT(kernel, dtype, method, schedule, isa, entry) \
  {kernel, dtype, method, ScheduleKind::schedule, Isa::isa, entry},
#include "variant_rows.inc"
#undef CALOTYPE_VARIANT
});

/// Unlike Halide's own detection, the compiler's also asks whether the system saves the registers.
bool cpu_runs(Isa isa) {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (isa == Isa::avx2) {
    return avx2;
  }
  if (isa == Isa::avx512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
  }
#endif
  return isa == Isa::baseline;
}

std::string_view lacking(Isa isa) {
  return isa == Isa::avx2 ? "this CPU has no AVX2" : "this CPU has no AVX-512";
}

}  // namespace

Variants variants() {
  return table;
}

Variants variants_of(std::string_view kernel, std::string_view dtype, std::string_view method) {
  const auto matches = [&](const Variant& variant) {
    return variant.method == method && variant.dtype == dtype && variant.kernel == kernel;
  };
  const auto* first = std::ranges::find_if(table, matches);
  return {first, std::find_if_not(first, table.end(), matches)};
}

Device device_for(ScheduleKind kind) {
  if (kind != ScheduleKind::cuda && kind != ScheduleKind::opencl) {
    return {};
  }
  return {kind == ScheduleKind::cuda ? DeviceKind::cuda : DeviceKind::opencl, gpu()};
}

ScheduleKind schedule_for(DeviceKind kind) {
  return std::array{ScheduleKind::automatic, ScheduleKind::cuda,
                    ScheduleKind::opencl}[static_cast<size_t>(kind)];
}

std::string unavailable_reason(const Variant& variant) {
  if (cpu_runs(variant.isa)) {
    return unavailable_reason(device_for(variant.schedule));
  }
  return std::string(lacking(variant.isa));
}

const Variant& choose_variant(Variants candidates, Schedule schedule, bool worth_threads) {
  if (schedule.kind == ScheduleKind::automatic) {
    const bool spread = worth_threads && !inside_parallel_loop() && threads() > 1;
    schedule.kind = spread ? ScheduleKind::parallel : ScheduleKind::simd;
  }
  const Variant* widest = nullptr;
  std::string_view reason = "this build has no such variant (see `calotype list`)";
  for (const Variant& variant : candidates) {
    if (variant.schedule != schedule.kind || variant.isa != schedule.isa.value_or(variant.isa)) {
      continue;
    }
    if (!cpu_runs(variant.isa)) {
      reason = lacking(variant.isa);
    } else if (widest == nullptr || variant.isa > widest->isa) {
      widest = &variant;
    }
  }
  if (widest == nullptr) {
    throw Error(ErrorCode::unavailable,
                fmt::format("cannot run {} on schedule {}: {}", candidates.front().kernel,
                            name(schedule), reason));
  }
  return *widest;
}

}  // namespace calotype
