#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "calotype/core/api.h"

// The list of numbers that holds a shape or strides.
namespace calotype {

inline constexpr int max_dims = 16;

/// A shape, strides or a position: up to max_dims numbers, held without allocating.
class CALOTYPE_API Dims {
 public:
  using value_type = int64_t;
  using const_iterator = const int64_t*;

  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  template <std::integral T>
  Dims(const std::vector<T>& values)  // NOLINT(misc-explicit-constructor): a list of numbers
      : Dims(values.data(), values.data() + values.size()) {}
  template <std::integral T>
  Dims(const T* first, const T* last) {
    std::for_each(first, last, [this](T value) { push_back(static_cast<int64_t>(value)); });
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// A negative `k` counts from the end.
  int64_t& operator[](int64_t k) { return values_[place_of(k)]; }
  int64_t operator[](int64_t k) const { return values_[place_of(k)]; }
  /// `k` counted from the start. Throws if there is no such place.
  [[nodiscard]] int place_of(int64_t k) const {
    if (k < -size_ || k >= size_) {
      refuse_place(k);
    }
    return static_cast<int>(k < 0 ? k + size_ : k);
  }
  [[nodiscard]] int64_t* begin() { return values_.data(); }
  [[nodiscard]] int64_t* end() { return begin() + size_; }
  [[nodiscard]] const int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const int64_t* end() const { return begin() + size_; }

  void push_back(int64_t value) { insert(size_, value); }
  void insert(int k, int64_t value);
  void erase(int k);

  bool operator==(const Dims& other) const {
    return std::ranges::equal(std::span(begin(), end()), std::span(other.begin(), other.end()));
  }

 private:
  [[noreturn]] void refuse_place(int64_t k) const;

  std::array<int64_t, max_dims> values_{};
  int size_ = 0;
};

/// As Python writes a tuple: "(2, 3)", "(5,)", "()".
CALOTYPE_API std::string to_string(const Dims& dims);
CALOTYPE_API std::ostream& operator<<(std::ostream& stream, const Dims& dims);

namespace detail {

/// The number of elements. Throws for a negative size, or more bytes than 63 bits can count.
CALOTYPE_API int64_t count_elements(const Dims& shape, int element_size);

/// The strides of a C-order array.
CALOTYPE_API Dims dense_strides(const Dims& shape);

/// The dimensions from the smallest stride to the largest, by magnitude. Ties keep C order.
CALOTYPE_API Dims innermost_first(const Dims& strides);

}  // namespace detail
}  // namespace calotype
