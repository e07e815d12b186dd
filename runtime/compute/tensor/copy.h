#pragma once

#include "runtime/compute/tensor/planes.h"

// Copies elements from one type and layout to another.
namespace calotype::detail {

/// Converts a plane's second operand into its first.
using PlaneCopier = void (*)(const Plane&);

PlaneCopier copier_for(DType to, DType from);

}  // namespace calotype::detail
