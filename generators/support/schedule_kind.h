#pragma once

#include <map>
#include <string>

// The schedules that a generator can be built with.
namespace calotype::generators {

enum class ScheduleKind { scalar, simd, parallel, gpu };

/// The values of every generator's `schedule` parameter.
inline std::map<std::string, ScheduleKind> schedule_names() {
  return {{"scalar", ScheduleKind::scalar},
          {"simd", ScheduleKind::simd},
          {"parallel", ScheduleKind::parallel},
          {"gpu", ScheduleKind::gpu}};
}

}  // namespace calotype::generators
