#pragma once

#include <string>

#include "runtime/compare/reports/sections.h"

// A comparison in the forms that go to files; its JSON is the library's.
namespace calotype::reports {

/// A line for each result.
std::string to_csv(const measure::Comparison& comparison);

/// One plot below another: for a sweep the rates over the sizes, and else each case's times.
std::string to_svg(const measure::Comparison& comparison,
                   std::span<const measure::Measurement> measurements);

/// One page, which loads nothing and runs no script.
std::string to_html(const measure::Comparison& comparison, const Report& report);

}  // namespace calotype::reports
