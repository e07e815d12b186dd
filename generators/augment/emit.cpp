#include "generators/support/baking.h"
#include "generators/support/element_type.h"
#include "generators/support/normalising.h"
#include "generators/support/schedule_kind.h"

// A sample's last step: mirrors, normalises and lays out a picture as it writes it to the batch.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

class Emit : public Generator<Emit> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "f32"};
  VectorWidth vector;

  /// A stride of 0 from channel to channel repeats a gray picture.
  Input<Buffer<uint8_t, 3>> picture{"picture"};  // x, channel, y
  Input<Buffer<void, 2>> table{"table"};         // entry, channel
  Input<bool> mirror{"mirror"};
  Output<Buffer<void, 3>> output{"output"};  // x, channel, y

  void configure() {
    table.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    planes(x, c, y) = picture(x, c, y);
    const Expr last = output.dim(0).max();
    const Expr column = select(mirror, last - x, x);
    const Expr byte = is_looked_up() ? Expr(picture(unsafe_promise_clamped(column, 0, last), c, y))
                                     : Expr(planes(column, c, y));
    output(x, c, y) = normalised(byte, table, c);
  }

  void schedule() {
    picture.dim(0).set_bounds(0, output.dim(0).extent()).set_stride(Expr());
    output.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0).dim(2).set_min(0);
    const Expr planar = output.dim(0).stride() == 1;
    if (is_looked_up()) {
      // Without a fast gather, vectors would only add the cost of taking them apart.
      for (const int step : {1, 3}) {
        for (const Expr& side : {Expr(mirror), !mirror}) {
          output.specialize(planar && picture.dim(0).stride() == step && side)
              .unroll(x, 8, TailStrategy::GuardWithIf);
        }
      }
      return;
    }
    const int lanes = std::min(vector.lanes(UInt(8), get_target()), 32);
    const Expr is_wide = output.dim(0).extent() >= lanes;
    const Expr is_rgb = output.dim(1).extent() == 3;
    const Var lane("lane");
    const auto vectorize_pixels = [&](Stage stage) {
      stage.split(x, x, lane, lanes, TailStrategy::ShiftInwards)
          .reorder(lane, c, x)
          .vectorize(lane)
          .unroll(c);
    };
    planes.compute_at(output, y).hoist_storage_root().bound(x, 0, output.dim(0).extent());
    vectorize_pixels(planes.specialize(is_wide && is_rgb && picture.dim(0).stride() == 3 &&
                                       picture.dim(1).stride() == 1));
    planes.specialize(is_wide && picture.dim(0).stride() == 1)
        .vectorize(x, lanes, TailStrategy::ShiftInwards);
    for (const Expr& side : {Expr(mirror), !mirror}) {
      Stage stage = output.specialize(side);
      stage.specialize(is_wide && planar)
          .vectorize(x, table.type() == UInt(8) ? lanes : 16, TailStrategy::ShiftInwards);
      if (table.type() == UInt(8)) {
        vectorize_pixels(stage.specialize(is_wide && is_rgb && output.dim(0).stride() == 3 &&
                                          output.dim(1).stride() == 1));
      }
    }
  }

 private:
  Var x{"x"}, y{"y"}, c{"c"};
  Func planes{"planes"};

  bool is_looked_up() { return table.type() == UInt(16) || table.type() == UInt(32); }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Emit, emit)
