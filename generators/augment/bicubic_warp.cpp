#include <Halide.h>

#include <array>

#include "../support/schedule_kind.h"

// Shears, shifts and rotates a picture, as Pillow's Image.transform does with BICUBIC.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// A vector is one pixel: four neighbouring bytes as doubles, so each tap is a single load and
/// never a gather. Lanes beyond the pixel's channels hold rubbish, which the next pixel overwrites.
class BicubicWarp : public Generator<BicubicWarp> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};

  /// Dense, with a margin of two repeated pixels on each side, so that no tap needs a clamp.
  Input<Buffer<uint8_t, 1>> source{"source"};
  /// Without the margin.
  Input<int32_t> width{"width"};
  Input<int32_t> height{"height"};
  /// From an output pixel's centre to the source: x's row, then y's.
  Input<Buffer<double, 1>> matrix{"matrix"};
  Input<Buffer<uint8_t, 1>> fill{"fill"};
  /// Whether every place lies on a column's centre, or on a row's, as in a shear or a shift. One
  /// tap that way then gives what four would.
  Input<bool> hits_columns{"hits_columns", false};
  Input<bool> hits_rows{"hits_rows", false};
  /// Lane, x, y. The stride of x is the pixel's bytes, and its extent a multiple of 32.
  Output<Buffer<uint8_t, 3>> output{"output"};

  void generate() {
    const auto along = [&](int first) {
      return matrix(first) * (f64(x) + Expr(0.5)) + matrix(first + 1) * (f64(y) + Expr(0.5)) +
             matrix(first + 2);
    };
    const Expr inside =
        along(0) >= 0 && along(0) < f64(width) && along(3) >= 0 && along(3) < f64(height);
    const Expr across = along(0) - Expr(0.5);
    const Expr down = along(3) - Expr(0.5);
    const Expr pixel_bytes = output.dim(1).stride();
    const Expr row_bytes = (width + 4) * pixel_bytes;
    const Expr corner = (clamp(i32(floor(down)), -1, height - 1) + 1) * row_bytes +
                        (clamp(i32(floor(across)), -1, width - 1) + 1) * pixel_bytes;
    places(x, y) = Tuple(select(inside, corner, -1), across - floor(across), down - floor(down));

    const auto place = places(x, y);
    const auto tap = [&](int column) {
      const Expr start = max(place[0], 0) + row * row_bytes + column * pixel_bytes;
      return i32(source(unsafe_promise_clamped(start, 0, source.dim(0).max() - 3) + lane));
    };
    lines(lane, x, y, row) =
        select(hits_columns, f64(tap(1)), cubic({tap(0), tap(1), tap(2), tap(3)}, place[1]));
    const auto line = [&](int k) { return lines(lane, x, y, k); };
    const Expr value =
        select(hits_rows, line(1), cubic({line(0), line(1), line(2), line(3)}, place[2]));
    output(lane, x, y) = select(place[0] < 0, fill(lane), u8_sat(i32(value)));
  }

  void schedule() {
    source.dim(0).set_min(0);
    output.dim(0).set_bounds(0, 4).dim(1).set_min(0).dim(2).set_min(0);
    if (schedule_kind == ScheduleKind::scalar) {
      places.compute_at(output, x);
      return;
    }
    const Var block("block");
    output.split(x, block, x, 32, TailStrategy::RoundUp).vectorize(lane);
    // The places are worked out across the pixels, where whole vectors fit.
    places.compute_at(output, block).vectorize(x, 8);
    // A pixel's five cubics in one loop would be too long a chain for the CPU to overlap.
    lines.compute_at(output, block).vectorize(lane).specialize(hits_columns);
    output.specialize(hits_rows);
  }

 private:
  Var lane{"lane"}, x{"x"}, y{"y"}, row{"row"};
  Func places{"places"}, lines{"lines"};

  /// In Pillow's order. For whole numbers the differences are exact, and quicker.
  static Expr cubic(const std::array<Expr, 4>& taps, const Expr& share) {
    const auto& [a, b, c, d] = taps;
    return f64(b) +
           share * (f64(c - a) + share * (f64(2 * (a - b) + c - d) + share * f64(b - a - c + d)));
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::BicubicWarp, bicubic_warp)
