// A 3x3 box blur, with a schedule that has parameters to try.
// docs/guide/own-generator.md takes it from the first table to a faster schedule.

#include <Halide.h>

namespace {

using namespace Halide;

class Blur : public Generator<Blur> {
 public:
  /// The rows that one task of a thread computes. 0 means no schedule at all.
  GeneratorParam<int> rows{"rows", 0};
  /// The vectors in each turn of the innermost loop.
  GeneratorParam<int> vectors{"vectors", 1};

  Input<Buffer<uint8_t, 3>> input{"input"};
  Output<Buffer<uint8_t, 3>> output{"output"};

  void generate() {
    wide(x, y, c) = cast<uint16_t>(BoundaryConditions::repeat_edge(input)(x, y, c));
    across(x, y, c) = wide(x - 1, y, c) + wide(x, y, c) + wide(x + 1, y, c);
    const Expr sum = across(x, y - 1, c) + across(x, y, c) + across(x, y + 1, c);
    output(x, y, c) = cast<uint8_t>((sum + 4) / 9);
  }

  void schedule() {
    input.set_estimates({{0, 1920}, {0, 1080}, {0, 3}});
    output.set_estimates({{0, 1920}, {0, 1080}, {0, 3}});
    if (using_autoscheduler() || rows == 0) {
      return;
    }
    const int lanes = vectors.value() * natural_vector_size<uint16_t>();
    const Var band("band");
    output.split(y, band, y, rows, TailStrategy::GuardWithIf)
        .parallel(band)
        .vectorize(x, lanes, TailStrategy::GuardWithIf);
    // Each row of sums is computed once, and kept for the next two rows of the output.
    across.store_at(output, band).compute_at(output, y).vectorize(x, lanes);
  }

 private:
  Var x{"x"}, y{"y"}, c{"c"};
  Func wide{"wide"}, across{"across"};
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Blur, blur)
