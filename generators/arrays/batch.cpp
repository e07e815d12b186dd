#include "generators/support/element_type.h"
#include "generators/support/planes.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// Gathers rows of bytes and normalises them, as value_of() in dataset/recipe_rules.h does. Either
/// side is planar or interleaved, as its strides say. A float goes out as its bits.
class Batch : public Generator<Batch> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u32"};

  Input<Buffer<uint8_t, 3>> rows{"rows"};  // pixel, channel, row
  Input<Buffer<int32_t, 1>> order{"order"};
  Input<double> scale{"scale"};
  Input<Buffer<float, 1>> mean{"mean"};
  Input<Buffer<float, 1>> deviation{"deviation"};
  Output<Buffer<void, 3>> output{"output"};  // pixel, channel, image

  void configure() { output.set_type(element_type(dtype)); }

  void generate() {
    const Type word = element_type(dtype);
    const Expr byte = rows(x, c, clamp(order(n), 0, rows.dim(2).max()));
    const Expr value =
        (cast<float>(cast<double>(cast<int>(byte)) * scale) - mean(c)) / deviation(c);
    output(x, c, n) = word == UInt(8) ? byte : reinterpret(word, cast(Float(word.bits()), value));
  }

  void schedule() {
    rows.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0).dim(2).set_min(0);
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
