#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "runtime/compare/measurement.h"

// From what a user asks for to cases and schedules. All that can be refused is refused here.
namespace calotype::measure {

/// Of an output: a number of elements, or a width and a height.
using Extent = std::variant<int64_t, Size>;

/// An empty list means the usual ones.
struct Request {
  std::vector<Kernel> kernels = {};
  std::vector<DType> dtypes = {};
  std::vector<Filter> filters = {};
  std::vector<Extent> sizes = {};
  /// Whether the sizes rise, and their winners are to be followed.
  bool is_sweep = false;
  /// Gather's matrix, or the picture to resize.
  std::optional<Size> source = std::nullopt;
  /// A folder of pictures to resize in place of noise. One number is then the side of a square.
  std::filesystem::path images = {};
  std::vector<Schedule> schedules = {};
  bool cold = false;
  /// For all the cases together; 0 means a few seconds for each, up to a minute.
  double seconds = 0;
};

/// FROM, and on by STEP or times STEP, up to TO.
std::vector<Extent> sweep_sizes(int64_t from, int64_t to, double step, bool multiplies);

std::vector<Case> plan_cases(const Request& request);

struct Candidates {
  std::vector<Schedule> schedules;
  /// Empty if some were asked for: one of those that cannot run is an error.
  std::vector<Unavailable> unavailable;
};

/// The schedules that take part: `asked`, or else all that these cases' kernels have, and `auto`.
Candidates candidates_for(std::span<const Case> cases, std::span<const Schedule> asked);

/// Throws ErrorCode::too_large unless measuring it takes at most `memory` bytes.
void check_fits(const Case& what, const Candidates& candidates, int64_t memory);

}  // namespace calotype::measure
