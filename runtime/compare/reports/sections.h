#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/compare/comparison.h"
#include "runtime/compare/reports/table.h"

// What `compare` has to say.
namespace calotype::reports {

/// The tables about some measurements that belong together: one case, a sweep, or all the filters.
struct Chapter {
  std::span<const measure::Measurement> measurements;
  std::vector<Section> sections;
};

struct Report {
  Section machine;
  std::vector<Chapter> chapters;
  /// How to read it, and what did not run.
  Section remarks;
  /// For a generator: why its winner won, and what to paste.
  std::vector<Section> ending = {};
};

/// The report points into the comparison.
Report make_report(const measure::Comparison& comparison);

std::string to_text(const Report& report, size_t columns, bool may_use_bold);

/// "simd.avx2", "auto: simd.avx2", "opencl (a CPU)".
std::string label_of(const measure::Result& result, const measure::Machine& machine);

}  // namespace calotype::reports
