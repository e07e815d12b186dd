#pragma once

#include <HalideRuntime.h>

#include <array>
#include <initializer_list>

#include "calotype/tensor/dtype.h"

// Describes memory to a Halide pipeline.
namespace calotype::detail {

/// A halide_buffer_t together with its shape, innermost dimension first.
class Buffer {
 public:
  struct Dimension {
    int64_t extent;
    int64_t stride;
  };

  Buffer(const void* data, DType dtype, std::initializer_list<Dimension> dimensions) {
    const halide_type_code_t integer = is_unsigned(dtype) ? halide_type_uint : halide_type_int;
    buffer_.host = static_cast<uint8_t*>(const_cast<void*>(data));
    buffer_.type = {is_float(dtype) ? halide_type_float : integer,
                    static_cast<uint8_t>(8 * size_of(dtype))};
    buffer_.dim = shape_.data();
    for (const auto& [extent, stride] : dimensions) {
      shape_[buffer_.dimensions++] = {0, static_cast<int32_t>(extent),
                                      static_cast<int32_t>(stride)};
    }
  }
  template <Element T>
  Buffer(const T* data, std::initializer_list<Dimension> dimensions)
      : Buffer(data, dtype_of<T>, dimensions) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() = default;

  [[nodiscard]] const halide_buffer_t* raw() const { return &buffer_; }

 private:
  /// A GPU pipeline writes to it.
  mutable halide_buffer_t buffer_{};
  std::array<halide_dimension_t, 4> shape_;
};

/// The memory from `lowest` to `last` elements further on, as generators/support/windows.h wants
/// it.
inline Buffer windows_over(const void* lowest, DType dtype, int64_t last) {
  constexpr int64_t window = 1 << 30;
  return {lowest, dtype, {{INT32_MAX, 1}, {last / window + 1, window}}};
}

}  // namespace calotype::detail
