#include "runtime/compute/dispatch/variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "calotype/core/error.h"
#include "runtime/compute/dispatch/schedule_names.h"

#define CALOTYPE_VARIANT(kernel, dtype, method, schedule, isa, entry) extern "C" int entry(void**);
#include "variant_rows.inc"
#undef CALOTYPE_VARIANT

namespace calotype {
namespace {

constexpr auto table = std::to_array<Variant>({
#define CALOTYPE_VARIANT(kernel, dtype, method, schedule, isa, entry) \
  {kernel, dtype, method, schedule, Isa::isa, entry},
#include "variant_rows.inc"
#undef CALOTYPE_VARIANT
});

/// Unlike Halide's own detection, the compiler's also asks whether the system saves the registers.
Isa detect_widest_isa() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512vl");
    return avx512 ? Isa::avx512 : Isa::avx2;
  }
#endif
  return Isa::baseline;
}

std::string_view lacking(Isa isa) {
  return isa == Isa::avx2 ? "this CPU has no AVX2" : "this CPU has no AVX-512";
}

}  // namespace

Variants variants() {
  return table;
}

size_t row_of(const Variant& variant) {
  return &variant - table.data();
}

Variants variants_of(std::string_view kernel, std::string_view dtype, std::string_view method) {
  const auto matches = [&](const Variant& variant) {
    return variant.method == method && variant.dtype == dtype && variant.kernel == kernel;
  };
  const auto* first = std::ranges::find_if(table, matches);
  return {first, std::find_if_not(first, table.end(), matches)};
}

std::vector<Variants> variant_groups() {
  std::vector<Variants> groups;
  for (size_t row = 0; row < table.size(); row += groups.back().size()) {
    groups.push_back(variants_of(table[row].kernel, table[row].dtype, table[row].method));
  }
  return groups;
}

Isa widest_isa() {
  static const Isa widest = detect_widest_isa();
  return widest;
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
  if (variant.isa <= widest_isa()) {
    return unavailable_reason(device_for(variant.schedule));
  }
  return std::string(lacking(variant.isa));
}

const Variant& choose_variant(Variants candidates, const Schedule& schedule) {
  const Isa limit = widest_isa();
  const Variant* widest = nullptr;
  std::string_view reason = "this build has no such variant (see `calotype list`)";
  for (const Variant& variant : candidates) {
    if (variant.schedule != schedule.kind || variant.isa != schedule.isa.value_or(variant.isa)) {
      continue;
    }
    if (variant.isa > limit) {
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

std::atomic<uint64_t>& detail::launches_of(const Variant& variant) {
  static std::array<std::atomic<uint64_t>, table.size()> launches;
  return launches.at(row_of(variant));
}

void detail::rethrow_failure_of(const Variant& variant) {
  if (!is_autoscheduled(variant.schedule)) {
    throw;
  }
  throw Error(ErrorCode::unavailable,
              fmt::format("cannot run {} on schedule {}: it was made for another size or layout",
                          variant.kernel, name(schedule_of(variant))));
}

}  // namespace calotype
