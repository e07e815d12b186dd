#include <Halide.h>

#include "generators/support/schedule_kind.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// Copies a short run of bytes from each listed column of each listed row. Along a row the runs are
/// written in order, so they may overlap: three bytes go fastest as four.
///
/// That is all of `nearest`, and it spares a strong shrink the columns that it does not read.
class Sample : public Generator<Sample> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  /// In fours of rows.
  GeneratorParam<int> task_size{"task_size", 8, 1, 1 << 16};

  Input<Buffer<uint8_t, 2>> source{"source"};  // byte, row
  /// Where each run starts. It must end within the row.
  Input<Buffer<int32_t, 1>> starts{"starts"};
  Input<Buffer<int32_t, 1>> rows{"rows"};
  Output<Buffer<uint8_t, 3>> output{"output"};  // byte, run, row

  void generate() {
    const Expr row = unsafe_promise_clamped(rows(y), 0, source.dim(1).max());
    const Expr start = unsafe_promise_clamped(starts(x), 0, source.width() - run());
    output(k, x, y) = source(start + k, row);
  }

  void schedule() {
    source.dim(0).set_min(0).dim(1).set_min(0);
    starts.dim(0).set_min(0);
    output.dim(0).set_min(0).dim(1).set_min(0).dim(2).set_min(0);

    const Var yi("yi");
    // Rows go four at a time, to share the list and to wait for memory together.
    Stage fours = output.specialize(output.dim(2).extent() >= 4);
    fours.split(y, y, yi, 4, TailStrategy::ShiftInwards).reorder(k, yi, x, y).unroll(yi);
    if (schedule_kind == ScheduleKind::parallel) {
      fours.parallel(y, task_size, TailStrategy::GuardWithIf);
    }
    fours.specialize(run() == 1);
    for (int bytes = 2; bytes <= 32; bytes *= 2) {
      fours.specialize(run() == bytes).vectorize(k, bytes);
    }
  }

 private:
  Var k{"k"}, x{"x"}, y{"y"};

  Expr run() const { return output.dim(0).extent(); }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Sample, sample)
