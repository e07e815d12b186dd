#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "calotype/dispatch/schedule.h"

// The names of this build's schedules: ScheduleKind's own, and then the trials that
// generators/CMakeLists.txt declares, whose kinds follow the last enumerator.
namespace calotype {

inline constexpr auto schedule_names = [] {
  constexpr auto trials = std::to_array<std::string_view>({
#include "trial_names.inc"
      "",  // An array cannot be empty.
  });
  std::array<std::string_view, detail::kind_names.size() + trials.size() - 1> names;
  std::copy(trials.begin(), trials.end() - 1,
            std::ranges::copy(detail::kind_names, names.begin()).out);
  return names;
}();

constexpr ScheduleKind trial_kind(std::string_view name) {
  return static_cast<ScheduleKind>(std::ranges::find(schedule_names, name) -
                                   schedule_names.begin());
}

}  // namespace calotype
