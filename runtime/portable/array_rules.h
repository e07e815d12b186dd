#pragma once

#include <algorithm>
#include <cstdint>

#include "calotype/tensor/dtype.h"
#include "runtime/portable/halide_buffer.h"

// How gather, square and average are called. The library and the C kit both follow these rules.
namespace calotype::detail {

/// Halide's coordinates have 32 bits, so a larger array takes several calls.
inline constexpr int64_t most_elements_per_call = 1 << 30;

/// An integer's square has the same bits whatever its sign, so the other sign's kernel serves too.
constexpr DType with_other_sign(DType integer) {
  return integer_dtype(size_of(integer), is_unsigned(integer));
}

/// The traffic of a gather, in bytes. Each place that it visits costs a cache line.
constexpr int64_t gather_traffic(int64_t output_bytes, int64_t places) {
  return std::max(2 * output_bytes, 64 * places);
}

/// The arguments of the generator `gather`. Offsets and strides count the source's elements.
struct GatherArguments {
  struct Axis {
    const halide_buffer_t* indices;
    int64_t size;
    int64_t stride;
  };

  /// From windows_over().
  const halide_buffer_t* source;
  /// Where the output's first element would come from if every index were 0.
  int64_t origin;
  Axis first;
  /// With only one index, give the same indices again, with a size and a stride of 0.
  Axis second;
  /// How far a step along the output's x or y moves in the source.
  int64_t x_stride;
  int64_t y_stride;
  const halide_buffer_t* output;

  /// Calls `call` with a pointer to each argument, in the generator's order.
  template <typename Call>
  void pass_to(const Call& call) const {
    pass_inputs_to([&](const auto*... inputs) { call(inputs..., output); });
  }

  /// The same without the output.
  template <typename Call>
  void pass_inputs_to(const Call& call) const {
    call(source, &origin, first.indices, &first.size, &first.stride, second.indices, &second.size,
         &second.stride, &x_stride, &y_stride);
  }
};

}  // namespace calotype::detail
