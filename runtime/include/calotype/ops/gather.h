#pragma once

#include "calotype/core/api.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/tensor.h"

// NumPy's source[i] and source[i, j]. The indices are of any integer type, count from the end if
// negative, and broadcast against each other. The result has their shape, followed by the source's
// remaining dimensions.
//
// An index out of range throws ErrorCode::out_of_range before anything is written.
namespace calotype {

CALOTYPE_API Tensor gather(const Tensor& source, const Tensor& i, const Schedule& schedule = {});
CALOTYPE_API Tensor gather(const Tensor& source, const Tensor& i, const Tensor& j,
                           const Schedule& schedule = {});

/// These allocate nothing, and return the schedule that ran. `out` must not overlap an input.
CALOTYPE_API Schedule gather_out(const Tensor& out, const Tensor& source, const Tensor& i,
                                 const Schedule& schedule = {});
CALOTYPE_API Schedule gather_out(const Tensor& out, const Tensor& source, const Tensor& i,
                                 const Tensor& j, const Schedule& schedule = {});

}  // namespace calotype
