#pragma once

#include "calotype/dataset/blob.h"

// blob() in two steps, for a caller that brings the result's memory.
namespace calotype::detail {

/// Of blob()'s result. Throws for arguments that it does not take.
Dims blob_shape(const std::vector<Tensor>& images, const BlobOptions& options);

/// `out` is dense float32 of that shape, on the images' device.
void blob_into(const Tensor& out, const std::vector<Tensor>& images, const BlobOptions& options);

}  // namespace calotype::detail
