#include "generators/support/element_type.h"
#include "generators/support/normalising.h"
#include "generators/support/planes.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// Gathers rows of bytes, and turns each byte into the normaliser's value for its channel.
/// Either side is planar or interleaved, as its strides say.
class Batch : public Generator<Batch> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u32"};

  Input<Buffer<uint8_t, 3>> rows{"rows"};  // pixel, channel, row
  Input<Buffer<int32_t, 1>> order{"order"};
  Input<Buffer<void, 2>> table{"table"};     // byte, channel
  Output<Buffer<void, 3>> output{"output"};  // pixel, channel, image

  void configure() {
    table.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    const Expr byte = rows(x, c, clamp(order(n), 0, rows.dim(2).max()));
    output(x, c, n) = normalised(byte, table, c);
  }

  void schedule() {
    rows.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0).dim(2).set_min(0);
    const int entries = table.type().is_float() ? 4 : 256;
    table.dim(0).set_bounds(0, entries).dim(1).set_min(0).set_stride(entries);
    output.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0).dim(2).set_min(0);
    if (schedule_kind == ScheduleKind::scalar) {
      return;
    }
    const auto planar = [](const auto& side) { return side.dim(0).stride() == 1; };
    const auto interleaved = [&](const auto& side) {
      return side.dim(0).stride() == 3 && side.dim(1).stride() == 1 && output.dim(1).extent() == 3;
    };
    constexpr int lanes = 16;
    const Var lane("lane");
    output.specialize(planar(rows) && planar(output))
        .vectorize(x, lanes, TailStrategy::GuardWithIf);
    for (const Expr& layouts :
         {interleaved(rows) && planar(output), planar(rows) && interleaved(output),
          interleaved(rows) && interleaved(output)}) {
      output.specialize(layouts)
          .split(x, x, lane, lanes, TailStrategy::GuardWithIf)
          .reorder(lane, c, x)
          .vectorize(lane)
          .unroll(c);
    }
  }

 private:
  Var x{"x"}, c{"c"}, n{"n"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Batch, batch)
