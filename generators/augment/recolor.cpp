#include "calotype/core/luma.h"
#include "generators/support/baking.h"
#include "generators/support/pillow_blend.h"
#include "generators/support/schedule_kind.h"

// The colour operations that mix the channels of a pixel, with Pillow's roundings.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// Takes a run of RGB pixels whose length is a multiple of 64.
class Recolor : public Generator<Recolor> {
 public:
  enum class Method { gray, saturation, hue };

  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<Method> method{
      "method",
      Method::gray,
      {{"gray", Method::gray}, {"saturation", Method::saturation}, {"hue", Method::hue}}};
  VectorWidth vector;

  Input<Buffer<uint8_t, 2>> rgb{"rgb"};  // channel, pixel
  /// The saturation's factor, or what the hue adds, from 0 to 255.
  Input<float> amount{"amount"};
  Output<Buffer<uint8_t, 2>> output{"output"};  // gray has one channel

  void generate() {
    planes(x, c) = rgb(c, x);
    gray(x) = luma();
    if (method == Method::gray) {
      result(x, c) = gray(x);
    } else if (method == Method::saturation) {
      result(x, c) = pillow_blend(gray(x), planes(x, c), amount);
    } else {
      define_hsv();
      define_rgb_from_hsv();
    }
    output(c, x) = result(x, c);
  }

  void schedule() {
    const int channels = method == Method::gray ? 1 : 3;
    rgb.dim(0).set_bounds(0, 3).dim(1).set_min(0).set_stride(3);
    output.dim(0).set_bounds(0, channels).dim(1).set_min(0).set_stride(channels);
    // Bytes are shuffled 32 at a time at most, since wider shuffles cross too many lanes.
    const int lanes = std::min(vector.lanes(UInt(8), get_target()), 32);
    const Var block("block");
    output.split(x, block, x, 64, TailStrategy::RoundUp).vectorize(x, lanes).unroll(c);
    planes.compute_at(output, block).reorder(c, x).vectorize(x, lanes).unroll(c);
    if (method == Method::hue) {
      hsv.compute_at(output, block).vectorize(x, vector.lanes(Float(32), get_target()));
      levels.compute_at(output, block).vectorize(x, vector.lanes(Float(32), get_target()));
    } else {
      gray.compute_at(output, block).vectorize(x, lanes);
    }
    result.compute_at(output, block).reorder(c, x).vectorize(x, lanes).unroll(c);
  }

 private:
  Var x{"x"}, c{"c"};
  Func planes{"planes"}, gray{"gray"}, hsv{"hsv"}, levels{"levels"}, result{"result"};

  /// Green's weight does not fit 16 bits, so the sum is taken relative to green.
  Expr luma() {
    const Expr green = i16(planes(x, 1));
    const Expr rest = widening_mul(i16(planes(x, 0)) - green, Expr(pillow_weights.red)) +
                      widening_mul(i16(planes(x, 2)) - green, Expr(pillow_weights.blue));
    return u8(green + i16((rest + (1 << 15)) >> 16));
  }

  /// Pillow mixes floats and doubles, and each rounding shows in some pixels.
  void define_hsv() {
    const auto channel = [&](int k) { return f32(i32(planes(x, k))); };
    const Expr r = channel(0);
    const Expr g = channel(1);
    const Expr b = channel(2);
    const Expr most = max(r, g, b);
    const Expr range = most - min(r, g, b);
    const auto by_largest = [&](const Expr& red, const Expr& green, const Expr& blue) {
      return select(r == most, red, g == most, green, blue);
    };
    const auto below_largest = [&](const Expr& value) {
      return f64((most - value) / max(range, 1.0F));
    };
    const Expr sixths = f32(f64(by_largest(0.0F, 2.0F, 4.0F)) + below_largest(by_largest(b, r, g)) -
                            below_largest(by_largest(g, b, r)));
    const Expr turns = f64(sixths) / 6 + 1;
    const Expr hue = i32(f64(f32(select(turns >= 1, turns - 1, turns))) * 255);
    const Expr saturation = i32(f64(range / max(most, 1.0F)) * 255);
    hsv(x) = Tuple((hue + i32(amount)) & 255, saturation, i32(most));
  }

  void define_rgb_from_hsv() {
    const Expr sixths = u16(6 * hsv(x)[0]);
    const Expr sector = sixths / 255;
    const Expr fraction = f32(i32(sixths - 255 * sector)) / 255;
    const Expr saturation = f32(hsv(x)[1]) / 255;
    const Expr value = hsv(x)[2];
    const Expr drop = select((sector & 1) == 1, f64(saturation * fraction),
                             f64(saturation) * (1 - f64(fraction)));
    const Expr middle = i32(f64(value) * (1 - drop) + Expr(0.5));
    const Expr least = (u16(value) * u16(255 - hsv(x)[1]) + 127) / 255;
    levels(x) = Tuple(u8(select(sector == 6, 0, sector)), u8(value), u8(middle), u8(least));

    // Red is largest in sectors 5 and 0, and in between in 1 and 4. Green and blue follow later.
    const Expr at = levels(x)[0];
    const auto level = [&](int lag) {
      const auto is = [&](int k) { return at == (k + lag) % 6; };
      return select(is(0) || is(5), levels(x)[1], is(1) || is(4), levels(x)[2], levels(x)[3]);
    };
    result(x, c) = mux(c, {level(0), level(2), level(4)});
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Recolor, recolor)
