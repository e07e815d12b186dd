#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "calotype/core/api.h"
#include "calotype/tensor/tensor.h"

// Functions that make tensors, such as zeros() and wrap().
namespace calotype {

/// A number, or a list of these: what `{{1, 2}, {3, 4}}` or nested vectors turn into.
class CALOTYPE_API NestedList {
 public:
  // NOLINTBEGIN(misc-explicit-constructor): braces must convert
  template <Element T>
  NestedList(T value) : values_{value} {}
  NestedList(std::initializer_list<NestedList> items) { take(items); }
  template <typename T>
  NestedList(const std::vector<T>& items) {
    take(items);
    if constexpr (Element<T>) {
      dtype_ = dtype_of<T>;
    }
  }
  // NOLINTEND(misc-explicit-constructor)
  /// An empty list.
  NestedList() : shape_{0} {}

  [[nodiscard]] const Dims& shape() const { return shape_; }
  /// Set if it is made of vectors of one type.
  [[nodiscard]] std::optional<DType> dtype() const { return dtype_; }
  /// In C order.
  [[nodiscard]] const std::vector<Scalar>& values() const { return values_; }

 private:
  template <typename Items>
  void take(const Items& items) {
    shape_ = {0};
    for (const auto& item : items) {
      append(item);
    }
  }
  /// Throws if the item's shape is not that of the ones before.
  void append(const NestedList& item);

  Dims shape_;
  std::optional<DType> dtype_;
  std::vector<Scalar> values_;
};

/// Without a dtype, vectors keep theirs, and the rest is as in PyTorch: float32 if any number is a
/// float, else int64, or bool for bools.
CALOTYPE_API Tensor tensor(const NestedList& lists, const TensorOptions& options = {});

/// Copies a vector, and keeps its type unless another is asked for.
template <Element T>
  requires(!std::same_as<T, bool>)
Tensor tensor(const std::vector<T>& data, const TensorOptions& options = {}) {
  const Dims shape = {std::ssize(data)};
  return empty(shape, options.or_else(dtype_of<T>)).copy_(wrap(data.data(), shape));
}

// On a GPU, these make their elements there. The default type is float32.
CALOTYPE_API Tensor zeros(const Dims& shape, const TensorOptions& options = {});
CALOTYPE_API Tensor ones(const Dims& shape, const TensorOptions& options = {});
CALOTYPE_API Tensor full(const Dims& shape, Scalar value, const TensorOptions& options = {});

/// start, start + step, ... short of stop. Without a dtype: int64, or float32 if any is a float.
CALOTYPE_API Tensor arange(Scalar start, Scalar stop, Scalar step = 1,
                           const TensorOptions& options = {});
CALOTYPE_API Tensor arange(Scalar start, Scalar stop, const TensorOptions& options);
CALOTYPE_API Tensor arange(Scalar stop, const TensorOptions& options = {});

// An element of a random tensor depends on the seed and on its place in C order, and on nothing
// else, the device included. The numbers are not PyTorch's, and are no good for secrets.

/// Uniform in [0, 1).
CALOTYPE_API Tensor rand(const Dims& shape, uint64_t seed, const TensorOptions& options = {});
/// Normal, with mean 0 and deviation 1.
CALOTYPE_API Tensor randn(const Dims& shape, uint64_t seed, const TensorOptions& options = {});
/// Uniform in [low, high), by default as int64.
CALOTYPE_API Tensor randint(int64_t low, int64_t high, const Dims& shape, uint64_t seed,
                            const TensorOptions& options = {});

/// The _like forms take the shape, and by default the type and the device. All but the random ones
/// keep the order of the dimensions in memory.
CALOTYPE_API Tensor empty_like(const Tensor& like, const TensorOptions& options = {});
CALOTYPE_API Tensor zeros_like(const Tensor& like, const TensorOptions& options = {});
CALOTYPE_API Tensor ones_like(const Tensor& like, const TensorOptions& options = {});
CALOTYPE_API Tensor full_like(const Tensor& like, Scalar value, const TensorOptions& options = {});
CALOTYPE_API Tensor rand_like(const Tensor& like, uint64_t seed, const TensorOptions& options = {});
CALOTYPE_API Tensor randn_like(const Tensor& like, uint64_t seed,
                               const TensorOptions& options = {});
CALOTYPE_API Tensor randint_like(const Tensor& like, int64_t low, int64_t high, uint64_t seed,
                                 const TensorOptions& options = {});

}  // namespace calotype
