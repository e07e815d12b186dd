#include "generators/support/baking.h"
#include "generators/support/schedule_kind.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// Turns one row of a JPEG's luma and chroma into RGB, with libjpeg's upsampling and rounding.
class JpegColor : public Generator<JpegColor> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;

  Input<Buffer<uint8_t, 1>> luma{"luma"};
  /// The two nearest rows of each chroma. A row starts with a copy of its first sample, and ends
  /// with a copy of its last and room for 64 more.
  Input<Buffer<uint8_t, 1>> near_cb{"near_cb"}, far_cb{"far_cb"};
  Input<Buffer<uint8_t, 1>> near_cr{"near_cr"}, far_cr{"far_cr"};
  Input<bool> half_width{"half_width"};
  /// What the upsampling adds, in sixteenths, at even and at odd columns.
  Input<uint16_t> even_bias{"even_bias"};
  Input<uint16_t> odd_bias{"odd_bias"};
  Output<Buffer<uint8_t, 2>> rgb{"rgb"};  // channel, x; at least 32 wide

  void generate() {
    const Expr cb = chroma(near_cb, far_cb, planes[0]);
    const Expr cr = chroma(near_cr, far_cr, planes[1]);
    const Expr y = i16(luma(x));
    // Whole parts are split off the factors, so that the rest fits 16 bits. For all 256 values,
    // these round as libjpeg's do.
    const auto times = [](const Expr& value, int16_t factor) {
      return rounding_mul_shift_right(value, Expr(factor), 15);
    };
    const Expr from_both =
        widening_mul(cb, Expr(int16_t{-22554})) + widening_mul(cr, Expr(int16_t{65536 - 46802}));
    rgb(c, x) =
        u8_sat(mux(c, {y + cr + times(cr, 13173), y - cr + ((i16(from_both >> 15) + 1) >> 1),
                       y + 2 * cb + times(cb, -7471)}));
  }

  void schedule() {
    rgb.dim(0).set_bounds(0, 3).dim(1).set_min(0).set_stride(3);
    for (Input<Buffer<uint8_t, 1>>* row : {&luma, &near_cb, &far_cb, &near_cr, &far_cr}) {
      row->dim(0).set_min(0);
    }
    const int lanes = std::min(vector.lanes(UInt(8), get_target()), 32);
    rgb.vectorize(x, lanes, TailStrategy::ShiftInwards).unroll(c).specialize(half_width);
    for (auto& [pairs, widened] : planes) {
      widened.compute_root().align_bounds(x, 2).vectorize(x, vector.lanes(UInt(8), get_target()),
                                                          TailStrategy::RoundUp);
      pairs.compute_at(widened, x).store_in(MemoryType::Register).vectorize(x);
    }
  }

 private:
  struct Upsampling {
    Func pairs{"pairs"}, widened{"widened"};
  };

  Var x{"x"}, c{"c"};
  std::array<Upsampling, 2> planes;

  Expr chroma(const Func& near, const Func& far, Upsampling& plane) {
    const auto column = [&](const Expr& at) { return 3 * u16(near(at)) + u16(far(at)); };
    const Expr own = 3 * column(x + 1);
    // Two bytes in one word need no interleaving.
    plane.pairs(x) =
        ((own + column(x) + even_bias) >> 4) | ((own + column(x + 2) + odd_bias) >> 4 << 8);
    plane.widened(x) = extract_bits<uint8_t>(plane.pairs(x / 2), 8 * (x % 2));
    return i16(select(half_width, plane.widened(x), near(x + 1))) - 128;
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::JpegColor, jpeg_color)
