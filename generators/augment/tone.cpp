#include "generators/support/baking.h"
#include "generators/support/pillow_blend.h"
#include "generators/support/schedule_kind.h"

// The colour operations that treat each channel alone. Each takes a dense picture as one run, whose
// length is a multiple of 64.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// Brightness and contrast: blends every byte with one number.
class Blend : public Generator<Blend> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;

  Input<Buffer<uint8_t, 1>> bytes{"bytes"};
  Input<uint8_t> base{"base"};
  Input<float> factor{"factor"};
  Output<Buffer<uint8_t, 1>> output{"output"};

  void generate() { output(x) = pillow_blend(base, bytes(x), factor); }

  void schedule() {
    output.vectorize(x, vector.lanes(UInt(8), get_target()), TailStrategy::RoundUp);
  }

 private:
  Var x{"x"};
};

/// Blends every byte with a mean of its 3x3 neighbours. The ends of the rows come out wrong, and
/// the caller puts them back.
class Sharpen : public Generator<Sharpen> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;

  /// It starts one row and one pixel before the output does.
  Input<Buffer<uint8_t, 1>> bytes{"bytes"};
  Input<int32_t> pixel_bytes{"pixel_bytes", 1, 1, 3};
  Input<int32_t> row_bytes{"row_bytes", 1, 1, 1 << 29};
  Input<float> factor{"factor"};
  Output<Buffer<uint8_t, 1>> output{"output"};

  void generate() {
    const auto at = [&](int k) { return bytes(x + k / 3 * row_bytes + k % 3 * pixel_bytes); };
    const Expr centre = at(4);
    Expr sum = 4 * u16(centre) + 6;
    for (int k = 0; k < 9; ++k) {
      sum += at(k);
    }
    output(x) = pillow_blend(sum / 13, centre, factor);
  }

  void schedule() {
    output.vectorize(x, vector.lanes(UInt(16), get_target()), TailStrategy::RoundUp);
  }

 private:
  Var x{"x"};
};

/// Posterize and solarize: keeps some bits of every byte, and inverts the bytes above a level.
class MaskBits : public Generator<MaskBits> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;

  Input<Buffer<uint8_t, 1>> bytes{"bytes"};
  Input<uint8_t> kept{"kept"};
  Input<int16_t> first_inverted{"first_inverted"};
  Output<Buffer<uint8_t, 1>> output{"output"};

  void generate() { output(x) = select(bytes(x) < first_inverted, bytes(x), ~bytes(x)) & kept; }

  void schedule() {
    output.vectorize(x, vector.lanes(UInt(8), get_target()), TailStrategy::RoundUp);
  }

 private:
  Var x{"x"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Blend, blend)
HALIDE_REGISTER_GENERATOR(calotype::generators::Sharpen, sharpen)
HALIDE_REGISTER_GENERATOR(calotype::generators::MaskBits, mask_bits)
