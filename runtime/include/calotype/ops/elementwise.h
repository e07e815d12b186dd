#pragma once

#include "calotype/core/api.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/tensor.h"

// Both kernels take every integer type, float32 and float64, with any strides.
//
// The _out forms allocate nothing, and return the schedule that ran. Their output has the inputs'
// shape and type. It may be an input, but must not overlap one in any other way.
namespace calotype {

/// x * x, as NumPy: integers wrap. Here and in average(), the bits of a NaN are not promised.
CALOTYPE_API Tensor square(const Tensor& x, const Schedule& schedule = {});
CALOTYPE_API Schedule square_out(const Tensor& out, const Tensor& x, const Schedule& schedule = {});
/// In place.
inline Tensor square_(const Tensor& x,  // NOLINT(readability-identifier-naming): PyTorch's name
                      const Schedule& schedule = {}) {
  square_out(x, x, schedule);
  return x;
}

/// (a + b) / 2. Integers round down and never overflow. The shapes and types must be equal.
CALOTYPE_API Tensor average(const Tensor& a, const Tensor& b, const Schedule& schedule = {});
CALOTYPE_API Schedule average_out(const Tensor& out, const Tensor& a, const Tensor& b,
                                  const Schedule& schedule = {});

}  // namespace calotype
