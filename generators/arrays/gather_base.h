#pragma once

#include "generators/support/gpu_schedule.h"

// What the generators `gather` and `checked_gather` share.
namespace calotype::generators {

/// The inputs that say where each output element lies in the source.
template <typename Derived>
class GatherBase : public Halide::Generator<Derived> {
 public:
  /// The source's memory from its lowest address; see windows.h.
  Halide::GeneratorInput<Halide::Buffer<void, 2>> source{"source"};
  Halide::GeneratorInput<int64_t> origin{"origin"};
  Halide::GeneratorInput<Halide::Buffer<int64_t, 2>> i{"i"};
  Halide::GeneratorInput<int64_t> i_size{"i_size"};
  Halide::GeneratorInput<int64_t> i_stride{"i_stride"};
  Halide::GeneratorInput<Halide::Buffer<int64_t, 2>> j{"j"};
  /// 0 if there is no second index.
  Halide::GeneratorInput<int64_t> j_size{"j_size"};
  Halide::GeneratorInput<int64_t> j_stride{"j_stride"};
  Halide::GeneratorInput<int64_t> x_stride{"x_stride"};
  Halide::GeneratorInput<int64_t> y_stride{"y_stride"};

 protected:
  /// Where output(x, y) lies, for these two indices. A negative one counts from its axis's end.
  Halide::Expr offset_of(const Halide::Expr& row, const Halide::Expr& column) const {
    return origin + (row + (i_size & (row >> 63))) * i_stride +
           (column + (j_size & (column >> 63))) * j_stride + x * x_stride + y * y_stride;
  }

  /// For a GPU, where each element has indices of its own.
  void spread_elements_over_blocks(Halide::Func output) const {
    const Halide::OutputImageParam elements = output.output_buffers()[0];
    // With no guards between them, a thread's four loads are all in flight at once.
    spread_over_blocks(
        output.specialize(elements.height() == 1 && elements.width() >= block_elements), x,
        Halide::TailStrategy::ShiftInwards);
    spread_plane_over_blocks(output, x, y);
  }

  Halide::Var x{"x"}, y{"y"};

 private:
  GatherBase() = default;
  friend Derived;
};

}  // namespace calotype::generators
