#include <Halide.h>

#include "../support/schedule_kind.h"

// Autocontrast, equalize and Image.point: looks every byte up in its channel's table.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// The picture is one run of bytes, whose length is a multiple of 192. A gray picture goes as three
/// equal tables.
class LookUp : public Generator<LookUp> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  /// For each turn of the loop. With whole pixels, each lane's table is a constant.
  GeneratorParam<int> pixels{"pixels", 4, 1, 64};

  Input<Buffer<uint8_t, 1>> bytes{"bytes"};
  /// 256 bytes for each channel.
  Input<Buffer<uint8_t, 1>> tables{"tables"};
  Output<Buffer<uint8_t, 1>> output{"output"};

  void generate() { output(x) = tables(x % 3 * 256 + bytes(x)); }

  void schedule() {
    tables.dim(0).set_bounds(0, 3 * 256);
    output.dim(0).set_min(0);
    const Var lane("lane");
    output.split(x, x, lane, 3 * pixels, TailStrategy::RoundUp);
    if (schedule_kind == ScheduleKind::scalar) {
      output.unroll(lane);
    } else {
      // Halide loads each byte alone, but stores them together. Wider vectors lose that gain to
      // joining their halves.
      output.vectorize(lane);
    }
  }

 private:
  Var x{"x"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::LookUp, look_up)
