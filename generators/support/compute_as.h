#pragma once

#include <Halide.h>

// A directive for what Halide's schedules cannot say: another way to compute the same values. With
// it, a generator's generate() is the same for every schedule and target.
namespace calotype::generators {

/// From now on `func` is computed as `same_value`, which is written in the Func's own variables.
inline void compute_as(const Halide::Func& func, const Halide::Expr& same_value) {
  _halide_user_assert(same_value.type() == func.type()) << func.name() << " would change its type";
  func.function().definition().values().at(0) = same_value;
}

}  // namespace calotype::generators
