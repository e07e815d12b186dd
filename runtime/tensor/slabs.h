#pragma once

#include <cstdint>

#include "calotype/core/function_ref.h"
#include "calotype/tensor/tensor.h"

// Cuts a shape into parts of a limited size.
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
