#include "calotype/dispatch/schedule.h"

#include <fmt/core.h>

#include <array>

#include "runtime/base/text.h"
#include "runtime/compute/dispatch/schedule_names.h"

namespace calotype {
namespace {

constexpr std::array<std::string_view, 3> isa_names = {"baseline", "avx2", "avx512"};

}  // namespace

std::string_view name(ScheduleKind kind) {
  return schedule_names[static_cast<size_t>(kind)];
}

std::string_view name(Isa isa) {
  return isa_names[static_cast<size_t>(isa)];
}

std::string name(const Schedule& schedule) {
  return schedule.isa ? fmt::format("{}.{}", name(schedule.kind), name(*schedule.isa))
                      : std::string(name(schedule.kind));
}

Schedule parse_schedule(std::string_view text) {
  const size_t dot = text.find('.');
  Schedule schedule;
  schedule.kind =
      static_cast<ScheduleKind>(position_of(text.substr(0, dot), schedule_names, "schedule"));
  if (dot != std::string_view::npos) {
    schedule.isa =
        static_cast<Isa>(position_of(text.substr(dot + 1), isa_names, "instruction set"));
  }
  return schedule;
}

}  // namespace calotype
