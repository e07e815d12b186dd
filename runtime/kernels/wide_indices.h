#pragma once

#include "runtime/compute/tensor/copy.h"

// Lets gather take indices of any integer type.
namespace calotype::detail {

/// The kernels take int64 indices. Others are widened a plane of this size at a time, on the stack.
inline constexpr int64_t widened_elements = 4096;
using Widened = std::array<int64_t, widened_elements>;

/// Once in range, a uint64 is an int64.
inline bool is_wide(const Tensor& index) {
  return index.element_size() == sizeof(int64_t);
}

/// A negative index counts from the end, but a huge uint64 must not pass for one.
inline int64_t lowest_index(const Tensor& index, int64_t size) {
  return is_unsigned(index.dtype()) ? 0 : -size;
}

/// Copies into `storage` without gaps, and without repeating what is broadcast.
inline Plane::Operand widen(const Plane& plane, const Plane::Operand& narrow, DType dtype,
                            Widened& storage) {
  const int64_t width = narrow.x_stride == 0 ? 1 : plane.width;
  const int64_t height = narrow.y_stride == 0 ? 1 : plane.height;
  const Plane::Operand wide{reinterpret_cast<std::byte*>(storage.data()), width > 1 ? 1 : 0,
                            height > 1 ? width : 0};
  copier_for(DType::i64, dtype)({width, height, {wide, narrow}});
  return wide;
}

/// A GPU has no stack for that, and widens the whole of it.
inline Tensor wide_if_on_gpu(const Tensor& index) {
  return index.device().is_cpu() || is_wide(index) ? index : index.to(DType::i64);
}

}  // namespace calotype::detail
