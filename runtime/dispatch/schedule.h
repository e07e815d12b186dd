#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace calotype {

/// The last two are Halide's autoschedulers, which only a build with CALOTYPE_AUTOSCHEDULERS has.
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

std::string_view name(ScheduleKind kind);
std::string_view name(Isa isa);
/// Such as "auto", "simd" or "simd.avx2".
std::string name(const Schedule& schedule);
Schedule parse_schedule(std::string_view text);

}  // namespace calotype
