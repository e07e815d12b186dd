#pragma once

#include <algorithm>
#include <span>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "calotype/ops/filter.h"
#include "calotype/tensor/tensor.h"

// The kernels as plain loops, which share no code with them. The tensors are dense, on the host.
namespace calotype::measure {

/// Sets each element of `out` to `value(a, b)`, for any integer or floating-point type.
template <typename Function>
void reference_elementwise(const Tensor& out, const Tensor& a, const Tensor& b, Function value) {
  detail::with_type(out.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_arithmetic_v<T> && !std::same_as<T, bool>) {
      const T* first = a.data<const T>();
      std::transform(first, first + out.numel(), b.data<const T>(), out.data<T>(),
                     [&](T x, T y) { return static_cast<T>(value(x, y)); });
    }
  });
}

/// The source has two dimensions, and the one or two indices are int64 and not negative.
void reference_gather(const Tensor& out, const Tensor& source, std::span<const Tensor> indices);

/// The rules of docs/reference/pixels.md.
void reference_resize(const ImageView& source, const MutableImageView& output, Filter filter,
                      LumaWeights luma = cvtcolor_weights);

/// The same for each channel of (H, W, C) tensors of uint8, uint16 or float32. It sums in doubles.
void reference_resize_channels(const Tensor& source, const Tensor& out, Filter filter);

/// How far a right result may be from the reference's, for floats from 0 to 1.
double resize_tolerance(DType dtype, Filter filter);

}  // namespace calotype::measure
