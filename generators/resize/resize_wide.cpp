#include "generators/support/baking.h"
#include "generators/support/element_type.h"
#include "generators/support/schedule_kind.h"

// The two passes of a resize of uint16 or float32 samples, with floats between them. A row's
// channels lie side by side, and the tables have an entry for each sample, so any number works.
namespace calotype::generators {
namespace {

using namespace Halide;

class ResizeWide : public Generator<ResizeWide> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u16"};
  /// "across" makes floats of the listed rows, and "down" makes the result of those floats.
  GeneratorParam<std::string> method{"method", "across"};
  VectorWidth vector;

  Input<Buffer<void, 2>> source{"source"};  // sample, row
  /// For each output sample across, or each output row down.
  Input<Buffer<int32_t, 1>> first{"first"};
  Input<Buffer<float, 2>> weights{"weights"};  // output, tap
  /// Across, the source's row for each output row. Down, one entry for each row of the source.
  Input<Buffer<int32_t, 1>> rows{"rows"};
  Input<int> channels{"channels"};
  /// Pillow rounds a uint16 image between the passes too.
  Input<bool> rounds_between{"rounds_between"};
  Output<Buffer<void, 2>> output{"output"};  // sample, row

  void configure() {
    source.set_type(is_across() ? element_type(dtype) : Float(32));
    output.set_type(is_across() ? Float(32) : element_type(dtype));
  }

  void generate() {
    tap = RDom(0, weights.dim(1).extent());
    const Expr weight = weights(is_across() ? x : y, tap);
    const Expr column = unsafe_promise_clamped(first(x) + tap * channels, 0, source.dim(0).max());
    const auto row_at = [&](const Expr& row) {
      return unsafe_promise_clamped(row, source.dim(1).min(), source.dim(1).max());
    };
    const Expr value = is_across() ? cast<float>(source(column, row_at(rows(y))))
                                   : Expr(source(x, row_at(first(y) + tap)));
    const bool is_whole = element_type(dtype).is_uint();
    total(x, y) = 0.0F;
    // A tap without weight must not spread a NaN.
    total(x, y) += is_whole ? weight * value : select(weight == 0, 0.0F, weight * value);

    const Expr rounded = clamp(floor(total(x, y) + 0.5F), 0.0F, 65535.0F);
    if (!is_whole) {
      output(x, y) = total(x, y);
    } else if (is_across()) {
      output(x, y) = select(rounds_between, rounded, total(x, y));
    } else {
      output(x, y) = cast<uint16_t>(cast<int32_t>(rounded));
    }
  }

  void schedule() {
    source.dim(0).set_min(0);
    output.dim(0).set_min(0);
    total.compute_at(output, x);
    if (schedule_kind == ScheduleKind::scalar) {
      return;
    }
    const int lanes = vector.lanes(Float(32), get_target()) * (is_across() ? 1 : 4);
    output.specialize(output.dim(0).extent() >= lanes)
        .vectorize(x, lanes, TailStrategy::ShiftInwards);
    const Expr is_wide = output.dim(0).extent() >= lanes;
    total.specialize(is_wide).vectorize(x, lanes, TailStrategy::GuardWithIf);
    total.update().specialize(is_wide).vectorize(x, lanes, TailStrategy::GuardWithIf);
  }

 private:
  Var x{"x"}, y{"y"};
  RDom tap;
  Func total{"total"};

  bool is_across() const { return method.value() == "across"; }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::ResizeWide, resize_wide)
