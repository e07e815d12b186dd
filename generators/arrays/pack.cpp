#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/planes.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// Turns bytes into a network's input, each planar or interleaved as its strides say.
/// Wider types come from a table of each channel's 256 values, so no schedule can round them
/// differently.
class Pack : public Generator<Pack> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<int> task_pixels{"task_pixels", 1 << 15, 1, 1 << 30};
  GeneratorParam<std::string> dtype{"dtype", "u32"};

  Input<Buffer<uint8_t, 3>> planes{"planes"};  // pixel, channel, image
  Input<Buffer<void, 2>> table{"table"};       // byte, channel
  Output<Buffer<void, 3>> output{"output"};    // pixel, channel, image

  void configure() {
    table.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    const Expr byte = planes(x, c, n);
    output(x, c, n) = table.type() == UInt(8) ? byte : table(cast<int>(byte), c);
  }

  void schedule() {
    if (schedule_kind != ScheduleKind::gpu) {
      planes.dim(0).set_stride(Expr());
    }
    planes.dim(0).set_min(0).dim(1).set_min(0).dim(2).set_min(0);
    table.dim(0).set_bounds(0, 256).dim(1).set_min(0).set_stride(256);
    output.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0).dim(2).set_min(0);
    if (schedule_kind == ScheduleKind::gpu) {
      output.fuse(c, n, c);
      spread_plane_over_blocks(output, x, c);
    } else if (schedule_kind != ScheduleKind::scalar) {
      schedule_simd();
    }
  }

 private:
  Var x{"x"}, c{"c"}, n{"n"}, task{"task"};

  void schedule_simd() {
    // Halide cannot interleave RISC-V vectors of more than eight registers in all.
    const int lanes = get_target().arch == Target::RISCV ? 4 : 16;
    const Expr pixels = output.dim(0).extent();
    const Expr planar = output.dim(0).stride() == 1;
    const Expr interleaved =
        output.dim(0).stride() == 3 && output.dim(1).stride() == 1 && output.dim(1).extent() == 3;
    output.split(x, task, x, even_task_size(pixels, task_pixels), TailStrategy::GuardWithIf)
        .reorder(x, c, task);
    if (schedule_kind == ScheduleKind::parallel) {
      output.parallel(task);
    }
    const Var lane("lane");
    for (const int step : {1, 3}) {
      const Expr from = planes.dim(0).stride() == step;
      output.specialize(from && planar).vectorize(x, lanes, TailStrategy::GuardWithIf);
      output.specialize(from && interleaved)
          .split(x, x, lane, lanes, TailStrategy::GuardWithIf)
          .reorder(lane, c, x)
          .vectorize(lane)
          .unroll(c);
    }
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Pack, pack)
