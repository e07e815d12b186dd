#pragma once

#include "runtime/compare/comparison.h"

// Compares the variants of a user's generator.
namespace calotype::measure {

/// For compare(), which has checked the request and filled in its thread counts.
Comparison compare_generator(const Request& request, const Progress& progress);

}  // namespace calotype::measure
