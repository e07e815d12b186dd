#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace calotype {

enum class ScheduleKind { automatic, scalar, simd, parallel, cuda, opencl };

/// From the narrowest to the widest.
enum class Isa { baseline, avx2, avx512 };

/// How to run a kernel. Every schedule gives the same bytes.
struct Schedule {
  ScheduleKind kind = ScheduleKind::automatic;
  /// Unset means the widest that this CPU has.
  std::optional<Isa> isa = std::nullopt;

  bool operator==(const Schedule&) const = default;
};

std::string_view name(ScheduleKind kind);
std::string_view name(Isa isa);
/// Such as "auto", "simd" or "simd.avx2".
std::string name(const Schedule& schedule);
Schedule parse_schedule(std::string_view text);

}  // namespace calotype
