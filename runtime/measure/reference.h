#pragma once

#include <span>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "calotype/ops/filter.h"
#include "calotype/tensor/tensor.h"

// The kernels as plain loops, which share no code with them. The tensors are dense, on the host.
namespace calotype::measure {

void reference_square(const Tensor& out, const Tensor& x);

void reference_average(const Tensor& out, const Tensor& a, const Tensor& b);

/// The source has two dimensions, and the one or two indices are int64 and not negative.
void reference_gather(const Tensor& out, const Tensor& source, std::span<const Tensor> indices);

/// The rules of docs/pixels.md.
void reference_resize(const ImageView& source, const MutableImageView& output, Filter filter,
                      LumaWeights luma = cvtcolor_weights);

}  // namespace calotype::measure
