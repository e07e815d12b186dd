#include "generators/support/baking.h"
#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/schedule_kind.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// Multiplies colours by their alpha, or divides them by it, with Pillow's rounding. A float's
/// alpha runs from 0 to 1.
class Alpha : public Generator<Alpha> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u8"};
  VectorWidth vector;

  /// Dense pixels of 2 or 4 channels, with the alpha last.
  Input<Buffer<void, 2>> source{"source"};  // channel, pixel
  Input<bool> divides{"divides"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    source.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    const Expr last = source.dim(0).extent() - 1;
    const Expr value = source(c, x);
    const Expr alpha = source(last, x);
    const Expr weighed =
        select(divides, select(alpha == 0, value, quotient(value, alpha)), product(value, alpha));
    output(c, x) = select(c == last, alpha, weighed);
  }

  void schedule() {
    const Expr channels = source.dim(0).extent();
    source.dim(0).set_min(0).dim(1).set_min(0).set_stride(channels);
    output.dim(0).set_bounds(0, channels).dim(1).set_min(0).set_stride(channels);
    if (schedule_kind == ScheduleKind::gpu) {
      spread_plane_over_blocks(Func(output), c, x);
      return;
    }
    const int lanes = vector.lanes(Int(32), get_target());
    for (const int count : {2, 4}) {
      Stage wide = output.specialize(channels == count && output.dim(1).extent() >= lanes);
      wide.unroll(c, count, TailStrategy::RoundUp).vectorize(x, lanes, TailStrategy::ShiftInwards);
      wide.specialize(divides);
    }
  }

 private:
  Var c{"c"}, x{"x"};

  static Expr product(const Expr& value, const Expr& alpha) {
    const Type type = value.type();
    if (type.is_float()) {
      return value * alpha;
    }
    // Divides by the type's largest value, to the nearest.
    const Expr biased = widening_mul(value, alpha) + (1 << (type.bits() - 1));
    return cast(type, (biased + (biased >> type.bits())) >> type.bits());
  }

  static Expr quotient(const Expr& value, const Expr& alpha) {
    const Type type = value.type();
    if (type.is_float()) {
      return value / alpha;
    }
    // Floats divide in vectors, and integers then mend the estimate, which may be one too high.
    const Expr dividend = u32(min(value, alpha)) * u32(type.max());
    const Expr ratio = f32(min(value, alpha)) / f32(max(alpha, 1));
    const Expr estimate = i32(ratio * f32(type.max()) + 0.5F);
    return cast(type, estimate - select(reinterpret<uint32_t>(estimate) * alpha > dividend, 1, 0));
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Alpha, alpha)
