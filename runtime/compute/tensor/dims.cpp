#include "calotype/tensor/dims.h"

#include <fmt/format.h>

#include <cstdlib>
#include <ostream>

#include "calotype/core/error.h"

namespace calotype {

void Dims::refuse_place(int64_t k) const {
  throw Error(ErrorCode::out_of_range, fmt::format("{} has no dimension {}", to_string(*this), k));
}

void Dims::insert(int k, int64_t value) {
  if (size_ == max_dims) {
    throw Error(ErrorCode::too_large, fmt::format("a tensor has at most {} dimensions", max_dims));
  }
  std::copy_backward(begin() + k, end(), end() + 1);
  values_[k] = value;
  ++size_;
}

void Dims::erase(int k) {
  std::copy(begin() + k + 1, end(), begin() + k);
  --size_;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const int64_t value : dims) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", value);
  }
  return fmt::format("({}{})", text, dims.size() == 1 ? "," : "");
}

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  return stream << to_string(dims);
}

namespace detail {

int64_t count_elements(const Dims& shape, int element_size) {
  // An empty shape's other sizes count too, since its strides are their products.
  int64_t bytes = element_size;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("the shape {} has a negative size", to_string(shape)));
    }
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      throw Error(ErrorCode::too_large, fmt::format("the shape {} is too large", to_string(shape)));
    }
    count *= size;
  }
  return count;
}

Dims dense_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int k = shape.size() - 1; k >= 0; --k) {
    strides[k] = stride;
    stride *= std::max<int64_t>(shape[k], 1);
  }
  return strides;
}

Dims innermost_first(const Dims& strides) {
  Dims order;
  for (int k = 0; k < strides.size(); ++k) {
    int place = 0;
    while (place < order.size() && std::abs(strides[order[place]]) < std::abs(strides[k])) {
      ++place;
    }
    order.insert(place, k);
  }
  return order;
}

}  // namespace detail
}  // namespace calotype
