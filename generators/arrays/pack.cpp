#include <Halide.h>

#include <string>

#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/schedule_kind.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// The last write of every picture and batch: it mirrors, normalises and lays out bytes in one
/// pass. Either side is planar or interleaved, as its strides say.
class Pack : public Generator<Pack> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "f32"};

  /// A stride of 0 from channel to channel repeats a gray picture.
  Input<Buffer<uint8_t, 3>> picture{"picture"};  // x, channel, y
  /// A table of u8 is ignored, and one of u16 or u32 has the bits of each channel's 256 values. One
  /// of f32 has each channel's four terms, since vectors compute a value sooner than they find it.
  Input<Buffer<void, 2>> table{"table"};     // entry, channel
  Output<Buffer<void, 3>> output{"output"};  // x, channel, y

  void configure() {
    table.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
    if (schedule_kind != ScheduleKind::gpu) {
      mirror = add_input<bool>("mirror");
      rows = add_input<Buffer<int32_t, 1>>("rows");
    }
  }

  void generate() {
    if (schedule_kind == ScheduleKind::gpu) {
      output(x, c, y) = normalised(picture(x, c, y));
      return;
    }
    // A shuffled batch lists its rows. Past the list's end, they go on in order.
    const Expr listed = rows->dim(0).max();
    const Expr row = clamp((*rows)(min(y, listed)) + max(y - listed, 0), 0, picture.dim(2).max());
    const Expr last = output.dim(0).max();
    planes(x, c, y) = picture(x, c, row);
    const Expr mirrored = is_looked_up() ? picture(last - x, c, row) : Expr(planes(last - x, c, y));
    output(x, c, y) =
        normalised(select(*mirror, mirrored, is_short_rgb(), planes(x, c, y), picture(x, c, row)));
  }

  void schedule() {
    picture.dim(0).set_bounds(0, output.dim(0).extent()).dim(1).set_min(0).dim(2).set_min(0);
    output.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0).dim(2).set_min(0);
    table.dim(0).set_min(0).dim(1).set_min(0);
    if (schedule_kind == ScheduleKind::gpu) {
      output.fuse(c, y, c);
      spread_plane_over_blocks(output, x, c);
      return;
    }
    picture.dim(0).set_stride(Expr());
    rows->dim(0).set_min(0);
    if (schedule_kind != ScheduleKind::scalar) {
      schedule_simd();
    }
  }

 private:
  Var x{"x"}, y{"y"}, c{"c"}, lane{"lane"};
  Func planes{"planes"};
  Input<bool>* mirror = nullptr;
  Input<Buffer<int32_t, 1>>* rows = nullptr;

  bool is_looked_up() { return table.type() == UInt(16) || table.type() == UInt(32); }

  /// Floats come sooner from a row that is taken apart first, as long as its planes fit the cache.
  Expr is_short_rgb() {
    return table.type().is_float() ? picture.dim(0).stride() == 3 && output.dim(0).extent() <= 4096
                                   : Internal::const_false();
  }

  Expr normalised(const Expr& byte) {
    const Expr number = cast<int>(byte);
    if (!table.type().is_float()) {
      return table.type().bits() == 8 ? byte : table(number, c);
    }
    const Expr value = cast<float>(number);
    return (value * table(0, c) + value * table(1, c) - table(2, c)) / table(3, c);
  }

  void schedule_simd() {
    // Halide cannot interleave RISC-V vectors of more than eight registers in all.
    const int bytes = get_target().arch == Target::RISCV ? 4 : 32;
    const int lanes = table.type() == UInt(8) ? bytes : std::min(bytes, 16);
    const Expr is_wide = output.dim(0).extent() >= bytes;
    const Expr is_rgb = is_wide && output.dim(1).extent() == 3;
    const Expr step = picture.dim(0).stride();
    const Expr from_rgb = is_rgb && step == 3 && picture.dim(1).stride() == 1;
    const Expr to_planes = is_wide && output.dim(0).stride() == 1;
    const Expr to_rgb = is_rgb && output.dim(0).stride() == 3 && output.dim(1).stride() == 1;
    // With the three channels in one loop, their loads or stores join into whole vectors.
    const auto vectorize_pixels = [&](Stage stage, int count) {
      stage.split(x, x, lane, count, TailStrategy::ShiftInwards)
          .reorder(lane, c, x)
          .vectorize(lane)
          .unroll(c);
    };

    const Stage mirrored = output.specialize(*mirror);
    if (is_looked_up()) {
      // Without a fast gather, vectors would only add the cost of taking them apart.
      for (Stage side : {mirrored, Stage(output)}) {
        side.specialize(to_planes && step == 1).unroll(x, 8, TailStrategy::ShiftInwards);
        side.specialize(to_planes && step == 3).unroll(x, 8, TailStrategy::ShiftInwards);
      }
    } else {
      // A mirrored row is first taken apart into planes, where one shuffle reverses a vector.
      planes.compute_at(output, y).store_in(MemoryType::Stack);
      vectorize_pixels(planes.specialize(from_rgb), bytes);
      planes.specialize(is_wide && step == 1).vectorize(x, bytes, TailStrategy::ShiftInwards);
      planes.specialize(is_wide && step == 3).vectorize(x, bytes, TailStrategy::ShiftInwards);
      for (Stage side : {mirrored, output.specialize(is_short_rgb())}) {
        side.specialize(to_planes).vectorize(x, lanes, TailStrategy::ShiftInwards);
        vectorize_pixels(side.specialize(to_rgb), lanes);
      }

      vectorize_pixels(output.specialize(to_planes && from_rgb), lanes);
      output.specialize(to_planes && step == 1).vectorize(x, lanes, TailStrategy::ShiftInwards);
      output.specialize(to_planes && step == 3).vectorize(x, lanes, TailStrategy::ShiftInwards);
    }
    for (const Expr& from : {from_rgb, step == 1, step == 3}) {
      vectorize_pixels(output.specialize(to_rgb && from), lanes);
    }
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Pack, pack)
