#pragma once

#include <Halide.h>

#include <vector>

#include "baking.h"
#include "schedule_kind.h"

// What the kernels on tensors share. Each works on one plane of its operands, with any two strides;
// runtime/compute/tensor/planes.h cuts tensors into such planes.
namespace calotype::generators {

using Plane = Halide::OutputImageParam;

/// Lets the planes have any strides. Returns the condition that all their rows are dense.
inline Halide::Expr allow_any_strides(const std::vector<Plane>& planes) {
  Halide::Expr dense = Halide::Internal::const_true();
  for (Plane plane : planes) {
    plane.dim(0).set_min(0).set_stride(Halide::Expr()).dim(1).set_min(0);
    dense = dense && plane.dim(0).stride() == 1;
  }
  return dense;
}

/// Makes each one dense row of `length`. A length of 0 leaves them free.
inline void fix_length(const std::vector<Plane>& planes, int length) {
  for (Plane plane : planes) {
    if (length > 0) {
      plane.dim(0).set_extent(length).set_stride(1).dim(1).set_extent(1);
    }
  }
}

/// Tells `calotype compare` and the autoschedulers to expect one dense row of `width` in each.
inline void estimate_rows(const std::vector<Plane>& planes, int width) {
  for (Plane plane : planes) {
    plane.set_estimates({{0, width}, {0, 1}});
  }
}

inline Halide::Expr pieces_in(const Halide::Expr& whole, const Halide::Expr& piece) {
  return (whole - 1) / piece + 1;
}

/// A task size of about `most` or less that leaves the last task nearly full: a task walks through
/// its whole length, even where a guard masks it all out.
inline Halide::Expr even_task_size(const Halide::Expr& total, const Halide::Expr& most) {
  const Halide::Expr unit = max(most / 256, 1);
  return max(min(pieces_in(pieces_in(total, pieces_in(total, most)), unit) * unit, total), 1);
}

/// The sides of a task that covers about `most` turns of two loops: a part of one long row, or
/// several short rows.
struct TaskShape {
  TaskShape(const Halide::Expr& columns, const Halide::Expr& rows, int most)
      : width(even_task_size(columns, std::max(most, 1))),
        height(even_task_size(rows, max(most / width, 1))) {}

  Halide::Expr width;
  Halide::Expr height;
};

}  // namespace calotype::generators
