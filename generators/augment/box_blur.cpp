#include "../support/baking.h"
#include "../support/schedule_kind.h"

// One pass of Pillow's box blur. Three passes each way are its Gaussian blur.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// The picture is one run of bytes, so one loop serves both directions: a neighbour is `step` bytes
/// away, which is a pixel or a row. The caller adds margins, and cuts off what mixed two rows.
class BoxBlur : public Generator<BoxBlur> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;

  /// It starts `radius + 1` steps before the output does.
  Input<Buffer<uint8_t, 1>> bytes{"bytes"};
  Input<int32_t> step{"step", 1, 1, 1 << 23};
  /// With more, a box's sum would not fit 16 bits.
  Input<int32_t> radius{"radius", 0, 0, 127};
  /// Of 2^24: for each byte in the box, and for the one beyond each of its ends.
  Input<uint32_t> weight{"weight", 1 << 23};
  Input<uint32_t> end_weight{"end_weight", 1 << 22};
  Output<Buffer<uint8_t, 1>> output{"output"};

  void generate() {
    const auto at = [&](const Expr& steps) { return u16(bytes(x + steps * step)); };
    distance = RDom(1, radius);
    box(x) = at(radius + 1);
    box(x) += at(radius + 1 - distance) + at(radius + 1 + distance);
    const Expr ends = at(0) + at(2 * radius + 2);
    output(x) = u8((u32(box(x)) * weight + u32(ends) * end_weight + (1 << 23)) >> 24);
  }

  void schedule() {
    if (schedule_kind == ScheduleKind::scalar) {
      return;
    }
    const Var lane("lane");
    output.split(x, x, lane, vector.lanes(UInt(8), get_target()), TailStrategy::RoundUp)
        .vectorize(lane);
    // Training's boxes are 1 or 3 wide. Adding them up in registers beats a running sum, whose
    // steps would wait for each other.
    box.compute_at(output, x).vectorize(x).update().reorder(x, distance).vectorize(x);
  }

 private:
  Var x{"x"};
  RDom distance;
  Func box{"box"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::BoxBlur, box_blur)
