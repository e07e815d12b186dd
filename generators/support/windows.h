#pragma once

#include <Halide.h>

// Halide's coordinates have 32 bits. To reach any 64-bit offset, memory is passed as a 2-D buffer
// of windows that start 2^30 elements apart and overlap.
namespace calotype::generators {

inline constexpr int window_bits = 30;

inline void constrain_windows(Halide::OutputImageParam windows) {
  windows.dim(0).set_bounds(0, INT32_MAX).dim(1).set_min(0).set_stride(1 << window_bits);
}

/// The element at `offset + step`, which must exist. Along `step` the loads are dense.
inline Halide::Expr at_offset(const Halide::ImageParam& windows, const Halide::Expr& offset,
                              const Halide::Expr& step = 0) {
  using namespace Halide;
  constexpr int last = (1 << window_bits) - 1;
  return windows(unsafe_promise_clamped(cast<int>(offset & last), 0, last) + step,
                 unsafe_promise_clamped(cast<int>(offset >> window_bits), 0, windows.dim(1).max()));
}

}  // namespace calotype::generators
