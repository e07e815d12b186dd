#pragma once

#include <span>
#include <vector>

#include "runtime/compare/kernels/kernel_measurement.h"
#include "runtime/compare/request.h"

// From what a user asks for to cases and schedules. All that can be refused is refused here.
namespace calotype::measure {

std::vector<Case> select_cases(const Request& request);

struct Schedules {
  std::vector<Schedule> schedules;
  /// Empty if some were asked for: one of those that cannot run is an error.
  std::vector<Unavailable> unavailable;
};

/// The schedules that take part: `asked`, or else all that these cases' kernels have, and `auto`.
Schedules schedules_for(std::span<const Case> cases, std::span<const std::string> asked);

/// Throws ErrorCode::too_large unless measuring it takes at most `memory` bytes.
void check_fits(const Case& what, std::span<const Schedule> schedules, int64_t memory);

}  // namespace calotype::measure
