#include "generators/resize/resize_arithmetic.h"
#include "generators/support/baking.h"
#include "generators/support/element_type.h"
#include "generators/support/schedule_kind.h"
#include "generators/support/shuffle_lowering.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// The mean of each 2x2 block, which is what `linear` and `area` come to when both sides halve. Its
/// offsets are fixed, so it needs no tables. The output is at least 32 pixels wide.
class Halve : public Generator<Halve> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u8"};
  VectorWidth vector;
  /// The output rows of a thread's task.
  GeneratorParam<int> band_rows{"band_rows", 32, 1, 1 << 12};

  /// Dense pixels of 1 to 4 channels. A one-channel output of three channels is their gray.
  Input<Buffer<void, 3>> source{"source"};  // channel, x, y
  Input<int16_t> luma_red{"luma_red"};
  Input<int16_t> luma_blue{"luma_blue"};
  Output<Buffer<void, 3>> output{"output"};  // channel, x, y

  void configure() {
    source.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    const Type wide = source.type().is_float() ? source.type() : source.type().widen();
    columns(c, x, y) = cast(wide, source(c, x, 2 * y)) + source(c, x, 2 * y + 1);
    Expr mean = mean_of(columns(c, 2 * x, y) + columns(c, 2 * x + 1, y));
    if (is_byte()) {
      const auto channel = [&](int k) { return i16(source(min(k, depth() - 1), x, y)); };
      gray(x, y) = to_gray(channel(0), channel(1), channel(2), luma_red, luma_blue);
      mean = select(output.dim(0).extent() == 1, mean_of_gray(gray), mean);
    }
    if (source.type().is_uint()) {
      const auto sample = [&](const Expr& column, const Expr& row) {
        return source(0, column, row);
      };
      mean = select(depth() == 1, mean_of_gray(sample), mean);
    }
    output(c, x, y) = mean;
  }

  void schedule() {
    for (OutputImageParam buffer :
         {OutputImageParam(ImageParam(source)), Func(output).output_buffer()}) {
      buffer.dim(0).set_min(0).dim(1).set_min(0).dim(2).set_min(0);
    }
    const Var band("band");
    output.split(y, band, y, band_rows, TailStrategy::GuardWithIf);
    if (schedule_kind == ScheduleKind::parallel) {
      output.parallel(band);
    }
    if (schedule_kind == ScheduleKind::scalar) {
      return;
    }
    const int lanes = std::min(vector.lanes(source.type(), get_target()), 32);
    if (get_target().arch != Target::RISCV) {
      columns.compute_at(output, x).store_in(MemoryType::Register);
      load_as_a_whole(get_pipeline(), columns);
    }
    lower_shuffles_for_speed(get_pipeline());
    for (int count = 1; count <= 4; ++count) {
      const int pixels = count == 3 ? 16 / source.type().bytes() : std::max(lanes / count, 2);
      schedule_for(count, count, pixels);
    }
    if (is_byte()) {
      schedule_for(3, 1, lanes);
    }
    output.specialize_fail("the pixels must be dense, with 1 to 4 channels");
  }

 private:
  Var c{"c"}, x{"x"}, y{"y"};
  Func gray{"gray"}, columns{"columns"};

  Expr depth() const { return source.dim(0).extent(); }

  bool is_byte() const { return source.type() == UInt(8); }

  Expr mean_of(const Expr& sum) const {
    if (sum.type().is_float()) {
      return sum * 0.25F;
    }
    // Halide would take `(sum + 2) >> 2` for a rounding shift, which on 32-bit lanes it guards
    // against overflow, at a cost of 15%.
    if (sum.type().bits() == 32) {
      return u16_sat(((i32(sum) - 2) >> 2) + 1);
    }
    return saturating_cast(source.type(), cast(Int(sum.type().bits()), (sum + 2) >> 2));
  }

  /// Two gray neighbours are one wider number, which a mask and a shift take apart.
  Expr mean_of_gray(const std::function<Expr(Expr, Expr)>& sample) const {
    const Type type = source.type();
    const auto pair = [&](const Expr& row) {
      const Expr both = concat_bits({sample(2 * x, row), sample(2 * x + 1, row)});
      return (both & type.max()) + (both >> type.bits());
    };
    return mean_of(pair(2 * y) + pair(2 * y + 1));
  }

  void schedule_for(int from, int to, int pixels) {
    const Expr is_source = depth() == from && source.dim(1).stride() == from;
    Stage loops = output.specialize(is_source && output.dim(0).extent() == to &&
                                    output.dim(1).stride() == to);
    // LLVM fails on RISC-V's vectors of colours.
    const bool is_risc_v = get_target().arch == Target::RISCV;
    if (is_risc_v && to > 1) {
      return;
    }
    const Var xi("xi");
    loops.split(x, x, xi, pixels, TailStrategy::ShiftInwards)
        .vectorize(c, to, TailStrategy::RoundUp)
        .vectorize(xi);
    if (from != to) {
      gray.compute_at(output, x).store_in(MemoryType::Register).vectorize(x).unroll(y);
    } else if (!is_risc_v) {
      columns.specialize(is_source)
          .vectorize(c, from, TailStrategy::RoundUp)
          .vectorize(x, 2 * pixels, TailStrategy::RoundUp);
    }
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Halve, halve)
