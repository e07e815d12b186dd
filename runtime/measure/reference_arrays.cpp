#include <cstring>

#include "calotype/measure/reference.h"

namespace calotype::measure {
namespace {

template <typename T>
concept Number = std::is_arithmetic_v<T> && !std::same_as<T, bool>;

/// Sets each element of `out` to `value(a, b)`.
template <typename Function>
void for_each_pair(const Tensor& out, const Tensor& a, const Tensor& b, Function value) {
  detail::with_type(out.dtype(), [&]<typename T>(T) {
    if constexpr (Number<T>) {
      const T* first = a.data<const T>();
      std::transform(first, first + out.numel(), b.data<const T>(), out.data<T>(), value);
    }
  });
}

}  // namespace

void reference_square(const Tensor& out, const Tensor& x) {
  for_each_pair(out, x, x, []<typename T>(T a, T b) {
    using Wrapping = std::conditional_t<std::integral<T>, uint64_t, T>;
    return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
  });
}

void reference_average(const Tensor& out, const Tensor& a, const Tensor& b) {
  for_each_pair(out, a, b, []<typename T>(T first, T second) {
    if constexpr (std::integral<T>) {
      return static_cast<T>((first >> 1) + (second >> 1) + (first & second & 1));
    } else {
      return (first + second) / 2;
    }
  });
}

void reference_gather(const Tensor& out, const Tensor& source, std::span<const Tensor> indices) {
  const bool pairs = indices.size() == 2;
  const int64_t columns = source.size(1);
  const int64_t size = source.element_size();
  const int64_t piece = pairs ? size : columns * size;
  const auto* i = indices.front().data<const int64_t>();
  const auto* j = indices.back().data<const int64_t>();
  const auto* from = static_cast<const std::byte*>(source.data_ptr());
  auto* to = static_cast<std::byte*>(out.data_ptr());
  for (int64_t k = 0, count = indices.front().numel(); k < count; ++k) {
    std::memcpy(to + k * piece, from + (i[k] * columns + (pairs ? j[k] : 0)) * size, piece);
  }
}

}  // namespace calotype::measure
