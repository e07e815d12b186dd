#pragma once

#include <Halide.h>

// Custom lowering passes for vector shuffles.
namespace calotype::generators {

/// Adds a lowering pass that hands LLVM shuffles in the shapes that CPUs have instructions for.
/// It changes no value. Without it Halide 21 spends about three times the necessary shuffles on a
/// transpose, and moves single bytes to reorder a vector.
void lower_shuffles_for_speed(Halide::Pipeline pipeline);

/// For a Func that is stored as one vector: a load of a part becomes a shuffle of the whole. LLVM
/// would otherwise keep the Func in memory, where each such load waits for the store.
void load_as_a_whole(Halide::Pipeline pipeline, const Halide::Func& one_vector);

}  // namespace calotype::generators
