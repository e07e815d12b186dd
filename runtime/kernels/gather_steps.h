#pragma once

#include <span>

#include "runtime/compute/dispatch/pick.h"
#include "runtime/kernels/operands.h"

// Gather in its steps, for a caller that makes the result a piece at a time.
namespace calotype::detail {

/// The shape that one or two indices broadcast to. Throws if they cannot index `source`.
Dims index_shape(const Named& source, std::span<const Named> indices);

/// `index_shape`, and then the dimensions of `source` after the first `index_count`.
Dims gathered_shape(const Dims& index_shape, const Dims& source, size_t index_count);

/// Throws for the first index that is out of range. They must have passed index_shape(). It looks
/// at them on the host.
void check_indices(const Tensor& source, std::span<const Named> indices, const Schedule& schedule);

Work gather_work(const Tensor& out, const Tensor& source, std::span<const Named> indices);

/// Trusts that the checks have passed, and that `auto` has been picked. If `out` is on the host and
/// the schedule is a GPU's, the others may already be on that GPU.
Schedule gather_unchecked(const Tensor& out, const Tensor& source, std::span<const Named> indices,
                          const Schedule& schedule);

/// For tensors with elements, all on one GPU: checks and gathers in one launch, and waits for it.
/// Returns false if an index may be out of range, and then `out` is of no use.
bool gather_and_check(const Tensor& out, const Tensor& source, std::span<const Named> indices);

/// The shape of gather()'s result.
Dims gathered_shape(const Tensor& source, std::span<const Named> indices);

/// As gather_out(), for an output that nobody has seen yet, so that a bad index may spoil it.
void gather_into_new(const Tensor& out, const Tensor& source, std::span<const Named> indices,
                     const Schedule& schedule);

}  // namespace calotype::detail
