#pragma once

#include <Halide.h>

// Directives for what Halide's schedules cannot say: another way to compute the same values. With
// them, a generator's generate() is the same for every schedule and target.
namespace calotype::generators {

/// From now on `func` is computed as `same_value`, which is written in the Func's own variables.
inline void compute_as(const Halide::Func& func, const Halide::Expr& same_value) {
  _halide_user_assert(same_value.type() == func.type()) << func.name() << " would change its type";
  func.function().definition().values().at(0) = same_value;
}

/// From now on `func` has the update of `other`, and reads itself where that read `other`.
inline void update_as(const Halide::Func& func, const Halide::Func& other) {
  func.function().update(0) = other.function().update(0);
  func.function().substitute_calls(other.function(), func.function());
}

}  // namespace calotype::generators
