#include "generators/support/baking.h"
#include "generators/support/schedule_kind.h"

// Shears, shifts and rotates a picture, as Pillow's Image.transform does.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// Source and output are dense, with one to three bytes in a pixel. The output's rows are written
/// in whole vectors, so 64 pixels of room must follow the last one.
class Warp : public Generator<Warp> {
 public:
  enum class Method { nearest, bilinear };

  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<Method> method{
      "method", Method::nearest, {{"nearest", Method::nearest}, {"bilinear", Method::bilinear}}};

  Input<Buffer<uint8_t, 1>> source{"source"};
  Input<int32_t> width{"width"};
  Input<int32_t> height{"height"};
  /// From an output pixel's centre to the source: x's row, then y's.
  Input<Buffer<double, 1>> matrix{"matrix"};
  Input<Buffer<uint8_t, 1>> fill{"fill"};
  Output<Buffer<uint8_t, 3>> output{"output"};  // channel, x, y

  void generate() { method == Method::nearest ? define_nearest() : define_bilinear(); }

  void schedule() {
    source.dim(0).set_min(0);
    output.dim(0).set_min(0).dim(1).set_min(0).dim(2).set_min(0);
    const Var block("block");
    output.split(x, block, x, 64, TailStrategy::RoundUp);
    places.compute_at(output, block).vectorize(x, 16);
    // Two bytes are a 16-bit label, which only the nearest pixel keeps.
    for (const int count : method == Method::nearest ? std::vector{1, 2, 3} : std::vector{1, 3}) {
      Stage stage = output.specialize(channels() == count && output.dim(1).stride() == count);
      stage.unroll(c);
      // The nearest pixel is three loads and three stores, which vectors cannot shorten.
      method == Method::nearest ? stage.unroll(x, 4) : stage.vectorize(x, 8);
    }
    output.specialize_fail("the picture must be dense gray or RGB");
    if (method == Method::nearest) {
      fixed.compute_root();
    }
  }

 private:
  Var x{"x"}, y{"y"}, c{"c"}, k{"k"};
  Func fixed{"fixed"}, places{"places"};

  Expr channels() { return output.dim(0).extent(); }
  Expr byte_at(const Expr& pixel) {
    return source(unsafe_promise_clamped(pixel * channels() + c, 0, source.dim(0).max()));
  }

  /// Pillow steps in 16.16 fixed point. Unsigned numbers may wrap in the room after a row.
  void define_nearest() {
    const Expr row = k / 3 * 3;
    const Expr start = matrix(row + 2) + matrix(row) * Expr(0.5) + matrix(row + 1) * Expr(0.5);
    fixed(k) = i32(floor(select(k % 3 == 2, start, matrix(k)) * 65536 + Expr(0.5)));
    const auto along = [&](int first) {
      const auto term = [&](int next) { return u32(fixed(first + next)); };
      return i32(term(2) + u32(y) * term(1) + u32(x) * term(0)) >> 16;
    };
    const Expr inside = u32(along(0)) < u32(width) && u32(along(3)) < u32(height);
    places(x, y) = select(inside, i32(u32(along(3)) * u32(width) + u32(along(0))), -1);
    output(c, x, y) = select(places(x, y) < 0, fill(c), byte_at(max(places(x, y), 0)));
  }

  void define_bilinear() {
    const auto along = [&](int first) {
      return matrix(first) * (f64(x) + Expr(0.5)) + matrix(first + 1) * (f64(y) + Expr(0.5)) +
             matrix(first + 2);
    };
    const Expr inside =
        along(0) >= 0 && along(0) < f64(width) && along(3) >= 0 && along(3) < f64(height);
    const Expr across = along(0) - Expr(0.5);
    const Expr down = along(3) - Expr(0.5);
    const auto column = [&](int next) { return clamp(i32(floor(across)) + next, 0, width - 1); };
    const auto row = [&](int next) {
      return clamp(i32(floor(down)) + next, 0, height - 1) * width;
    };
    places(x, y) = Tuple(select(inside, column(0), -1), column(1), row(0), row(1),
                         across - floor(across), down - floor(down));

    const auto place = places(x, y);
    const auto mix = [](const Expr& from, const Expr& to, const Expr& share) {
      return from + (to - from) * share;
    };
    const auto line = [&](const Expr& start) {
      return mix(f64(i32(byte_at(start + max(place[0], 0)))), f64(i32(byte_at(start + place[1]))),
                 place[4]);
    };
    output(c, x, y) =
        select(place[0] < 0, fill(c), u8(i32(mix(line(place[2]), line(place[3]), place[5]))));
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Warp, warp)
