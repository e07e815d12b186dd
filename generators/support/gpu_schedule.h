#pragma once

#include <Halide.h>

#include <vector>

// What the GPU schedules share. CUDA and OpenCL use the same ones.
namespace calotype::generators {

inline constexpr int block_threads = 256;
inline constexpr int block_elements = 4 * block_threads;

/// Gives each block a run of `k` and each thread four elements of it, a block's width apart, so
/// that neighbouring threads touch neighbouring memory. Blocks go along the grid's one long axis.
void spread_over_blocks(Halide::Stage stage, const Halide::VarOrRVar& k, Halide::TailStrategy tail);

/// The same for a plane of any shape and strides.
void spread_plane_over_blocks(Halide::Stage stage, const Halide::Var& x, const Halide::Var& y);

/// Adds a path on which each thread moves 16 bytes at once. It is taken when the output and the
/// inputs, which all have one element size, are single dense rows of whole, aligned pieces.
void specialize_for_wide_access(Halide::Func output,
                                const std::vector<Halide::OutputImageParam>& inputs,
                                Halide::Pipeline pipeline, const Halide::Target& target);

/// bound_storage() makes each block check what holds by construction, and OpenCL has no way to.
void drop_checks_in_kernels(Halide::Pipeline pipeline);

/// Is `product`, in a form that no GPU compiler can fuse into a following sum; Halide's
/// strict_float does not bind them. `zero` must be an integer that is 0 only at run time.
Halide::Expr unfused(const Halide::Expr& product, const Halide::Expr& zero);

/// `result`, or the first of `operands` that is a NaN, as an x86 CPU passes it on. CUDA and some
/// CPUs would give one fixed NaN for all, and Arm makes new ones with the other sign.
Halide::Expr with_x86_nans(Halide::Expr result, const std::vector<Halide::Expr>& operands);

}  // namespace calotype::generators
