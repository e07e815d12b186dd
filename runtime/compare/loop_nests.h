#pragma once

#include <string_view>

#include "runtime/dispatch/variants.h"

// Each variant's loop nest, for the HTML report.
namespace calotype::measure {

/// The loops that its schedule makes, as indented lines.
std::string_view loop_nest_of(const Variant& variant);

}  // namespace calotype::measure
