#pragma once

#include <cstddef>
#include <utility>

// For the compilers' own vector types, whose shuffles GCC and Clang spell differently.
namespace calotype::detail {

/// Lane k of the result is lane `index(k)` of `a` and `b` end to end.
template <auto index, typename Vector>
[[gnu::always_inline]] inline Vector shuffle(const Vector& a, const Vector& b) {
  return [&]<size_t... k>(std::index_sequence<k...>) __attribute__((always_inline)) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, index(k)...);
#else
    return __builtin_shuffle(a, b, Vector{index(k)...});
#endif
  }(std::make_index_sequence<sizeof(a) / sizeof(a[0])>());
}

}  // namespace calotype::detail
