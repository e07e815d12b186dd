#pragma once

#include <string_view>

#include "runtime/dispatch/variants.h"

namespace calotype::measure {

/// The loops that its schedule makes, as indented lines.
std::string_view loop_nest_of(const Variant& variant);

}  // namespace calotype::measure
