#pragma once

#include <cstdint>

#include "calotype/tensor/tensor.h"
#include "runtime/base/function_ref.h"

// Cuts a shape into parts of a limited size.
namespace calotype {

/// Of a dense tensor on the host.
inline std::span<const uint8_t> bytes_of(const Tensor& tensor) {
  return {static_cast<const uint8_t*>(tensor.data_ptr()), static_cast<size_t>(tensor.nbytes())};
}

}  // namespace calotype

namespace calotype::detail {

/// A box of positions that follow one another in C order.
struct Slab {
  Dims start;
  Dims shape;

  /// That part of a tensor that has the covered shape, or its first dimensions.
  [[nodiscard]] Tensor of(const Tensor& tensor) const;
};

/// Covers `shape` in C order with slabs of at most `most_elements`. An empty shape has one.
void for_each_slab(const Dims& shape, int64_t most_elements, FunctionRef<void(const Slab&)> visit);

}  // namespace calotype::detail
