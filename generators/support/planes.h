#pragma once

#include <Halide.h>

#include <vector>

#include "generators/support/baking.h"
#include "generators/support/schedule_kind.h"

// What the kernels on tensors share. Each works on one plane of its operands, with any two strides;
// runtime/tensor/planes.h cuts tensors into such planes.
namespace calotype::generators {

using Plane = Halide::OutputImageParam;

/// Lets the planes have any strides. Returns the condition that all their rows are dense.
Halide::Expr allow_any_strides(const std::vector<Plane>& planes);

/// Makes each one dense row of `length`.
void fix_length(const std::vector<Plane>& planes, int length);

/// Tells an autoscheduler to expect one dense row of `width` in each.
void estimate_rows(const std::vector<Plane>& planes, int width);

/// A task size of about `most` or less that leaves the last task nearly full: a task walks through
/// its whole length, even where a guard masks it all out.
Halide::Expr even_task_size(const Halide::Expr& total, const Halide::Expr& most);

/// Spreads a plane over the threads in tasks of about `elements`, whatever its shape.
void spread_over_threads(Halide::Stage stage, const Halide::Var& x, const Halide::Var& y,
                         const Halide::Expr& width, const Halide::Expr& height, int elements);

/// For a kernel whose every output element depends on the same element of its inputs.
///
/// Every tail is guarded, so each element is read once and then written once. That is what lets the
/// output be one of the inputs.
void schedule_elementwise(Halide::Func output, const std::vector<Plane>& inputs, ScheduleKind kind,
                          const ElementwiseConstants& constants, Halide::Pipeline pipeline,
                          const Halide::Target& target);

}  // namespace calotype::generators
