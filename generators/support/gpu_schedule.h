#pragma once

#include <Halide.h>

// What the GPU schedules share. CUDA and OpenCL use the same ones.
namespace calotype::generators {

inline constexpr int block_threads = 256;
inline constexpr int block_elements = 4 * block_threads;

/// For a plane of any shape and strides: gives each block a run of it and each thread four
/// elements, a block's width apart, so that neighbouring threads touch neighbouring memory.
void spread_plane_over_blocks(Halide::Stage stage, const Halide::Var& x, const Halide::Var& y);

/// bound_storage() makes each block check what holds by construction, and OpenCL has no way to.
void drop_checks_in_kernels(Halide::Pipeline pipeline);

/// For an output that all threads share: only those that have something to report write to it.
void store_only_if_nonzero(Halide::Pipeline pipeline, const Halide::OutputImageParam& output);

/// Is `product`, in a form that no GPU compiler can fuse into a following sum; Halide's
/// strict_float does not bind them. `zero` must be an integer that is 0 only at run time.
Halide::Expr unfused(const Halide::Expr& product, const Halide::Expr& zero);

}  // namespace calotype::generators
