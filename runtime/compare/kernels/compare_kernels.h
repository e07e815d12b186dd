#pragma once

#include "runtime/compare/comparison.h"

// Compares the schedules of Calotype's own kernels.
namespace calotype::measure {

/// For compare(), which has checked the request and filled in its thread counts.
Comparison compare_kernels(const Request& request, const Progress& progress);

}  // namespace calotype::measure
