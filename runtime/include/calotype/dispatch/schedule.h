#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "calotype/core/api.h"

// Names the ways to run a kernel, such as `simd.avx2` or `cuda`.
namespace calotype {

/// Only a build with CALOTYPE_AUTOSCHEDULERS has Halide's autoschedulers, the two with a year.
enum class ScheduleKind {
  automatic,
  scalar,
  simd,
  parallel,
  cuda,
  opencl,
  adams2019,
  mullapudi2016
};

namespace detail {
/// In the order of the enumerators.
inline constexpr auto kind_names = std::to_array<std::string_view>(
    {"auto", "scalar", "simd", "parallel", "cuda", "opencl", "adams2019", "mullapudi2016"});
}  // namespace detail

constexpr bool is_autoscheduled(ScheduleKind kind) {
  return kind == ScheduleKind::adams2019 || kind == ScheduleKind::mullapudi2016;
}

/// From the narrowest to the widest.
enum class Isa { baseline, avx2, avx512 };

/// How to run a kernel. Every schedule gives the same bytes.
struct Schedule {
  ScheduleKind kind = ScheduleKind::automatic;
  /// Unset means the widest that this CPU has, or for `automatic` the fastest.
  std::optional<Isa> isa = std::nullopt;

  bool operator==(const Schedule&) const = default;
};

CALOTYPE_API std::string_view name(ScheduleKind kind);
CALOTYPE_API std::string_view name(Isa isa);
/// Such as "auto", "simd" or "simd.avx2".
CALOTYPE_API std::string name(const Schedule& schedule);
CALOTYPE_API Schedule parse_schedule(std::string_view text);

}  // namespace calotype
