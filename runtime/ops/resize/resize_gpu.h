#pragma once

#include "runtime/ops/resize/run.h"

// Resizes a batch of images on a GPU.
namespace calotype::detail {

/// As run_resize(), in one launch. The tensors are on the host or on `device`.
void resize_on_gpu(const Tensor& out, JobAt job_at, Filter filter, const Device& device);

}  // namespace calotype::detail
