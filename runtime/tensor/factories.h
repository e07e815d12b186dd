#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "calotype/tensor/tensor.h"

namespace calotype {

/// A number, or a list of these: what `{{1, 2}, {3, 4}}` or nested vectors turn into.
class NestedList {
 public:
  // NOLINTBEGIN(misc-explicit-constructor): braces must convert
  template <Element T>
  NestedList(T value) : values_{value} {}
  NestedList(std::initializer_list<NestedList> items) { take(items); }
  template <typename T>
  NestedList(const std::vector<T>& items) {
    take(items);
  }
  // NOLINTEND(misc-explicit-constructor)
  /// An empty list.
  NestedList() : shape_{0} {}

  [[nodiscard]] const Dims& shape() const { return shape_; }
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
  std::vector<Scalar> values_;
};

namespace detail {
template <typename T>
constexpr DType innermost_dtype() {
  if constexpr (Element<T>) {
    return dtype_of<T>;
  } else {
    return innermost_dtype<typename T::value_type>();
  }
}
}  // namespace detail

/// Without a dtype, as in PyTorch: float32 if any number is a float, else int64, or bool for bools.
Tensor tensor(const NestedList& lists, std::optional<DType> dtype = std::nullopt);

/// Copies a vector, or nested vectors. The type is their elements', or else converted as by to().
template <typename T>
Tensor tensor(const std::vector<T>& data, std::optional<DType> dtype = std::nullopt) {
  Tensor copy;
  if constexpr (Element<T> && !std::same_as<T, bool>) {
    copy = wrap(data.data(), {std::ssize(data)}).clone();
  } else {
    copy = tensor(NestedList(data), detail::innermost_dtype<T>());
  }
  return copy.to(dtype.value_or(copy.dtype()));
}

Tensor zeros(const Dims& shape, DType dtype = DType::f32);
Tensor ones(const Dims& shape, DType dtype = DType::f32);
Tensor full(const Dims& shape, Scalar value, std::optional<DType> dtype = std::nullopt);

/// start, start + step, ... short of stop. Without a dtype: int64, or float32 if any is a float.
Tensor arange(Scalar start, Scalar stop, Scalar step = 1,
              std::optional<DType> dtype = std::nullopt);
Tensor arange(Scalar stop, std::optional<DType> dtype = std::nullopt);

// An element of a random tensor depends on the seed and on its place in C order, and on nothing
// else. The numbers are not PyTorch's, and are no good for secrets.

/// Uniform in [0, 1).
Tensor rand(const Dims& shape, uint64_t seed, DType dtype = DType::f32);
/// Normal, with mean 0 and deviation 1.
Tensor randn(const Dims& shape, uint64_t seed, DType dtype = DType::f32);
/// Uniform in [low, high).
Tensor randint(int64_t low, int64_t high, const Dims& shape, uint64_t seed,
               DType dtype = DType::i64);

/// Like zeros_like, ones_like and full_like, it keeps the order of the dimensions in memory.
Tensor empty_like(const Tensor& like, std::optional<DType> dtype = std::nullopt);
Tensor zeros_like(const Tensor& like, std::optional<DType> dtype = std::nullopt);
Tensor ones_like(const Tensor& like, std::optional<DType> dtype = std::nullopt);
Tensor full_like(const Tensor& like, Scalar value, std::optional<DType> dtype = std::nullopt);
Tensor rand_like(const Tensor& like, uint64_t seed, std::optional<DType> dtype = std::nullopt);
Tensor randn_like(const Tensor& like, uint64_t seed, std::optional<DType> dtype = std::nullopt);
Tensor randint_like(const Tensor& like, int64_t low, int64_t high, uint64_t seed,
                    std::optional<DType> dtype = std::nullopt);

}  // namespace calotype
