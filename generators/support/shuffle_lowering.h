#pragma once

#include <Halide.h>

// A custom lowering pass for vector shuffles.
namespace calotype::generators {

/// Adds a lowering pass that hands LLVM shuffles in the shapes that CPUs have instructions for.
/// It changes no value. Without it Halide 21 spends about three times the necessary shuffles on a
/// transpose, and moves single bytes to reorder a vector.
void lower_shuffles_for_speed(Halide::Pipeline pipeline);

}  // namespace calotype::generators
