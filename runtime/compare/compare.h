#pragma once

#include "runtime/compare/comparison.h"

// Runs a whole comparison, of Calotype's kernels or of a user's generator.
namespace calotype::measure {

/// Whatever it refuses, it refuses before it measures. `calotype compare` is this.
Comparison compare(Request request, const Progress& progress = {});

}  // namespace calotype::measure
