// A grayscale resize with the pixels of OpenCV's INTER_LINEAR, and four schedules.
//
//     calotype compare gray_resize.cpp --param schedule=scalar,simd,parallel
//
// Add `gpu` to the list on a machine with CUDA or OpenCL.

#include <Halide.h>

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

enum class Schedule { scalar, simd, parallel, gpu };

/// For each output column or row: the two source positions that it blends, and their weights.
struct Taps {
  Func place;
  Func weight;
};

class GrayResize : public Generator<GrayResize> {
 public:
  GeneratorParam<Schedule> schedule_kind{"schedule",
                                         Schedule::parallel,
                                         {{"scalar", Schedule::scalar},
                                          {"simd", Schedule::simd},
                                          {"parallel", Schedule::parallel},
                                          {"gpu", Schedule::gpu}}};
  /// The output rows in one task of a thread.
  GeneratorParam<int> task_rows{"task_rows", 16, 1, 4096};

  Input<Buffer<uint8_t, 2>> input{"input"};
  /// Its size is the size to resize to.
  Output<Buffer<uint8_t, 2>> output{"output"};

  void generate() {
    columns = taps_for("column", input.width(), output.width(), true);
    rows = taps_for("row", input.height(), output.height(), false);

    // The horizontal pass, on the two source rows of the output row y. Weights have 11 bits, and
    // dropping 4 of them makes the sum fit 16 bits.
    const Expr row = clamp(rows.place(y, tap), 0, input.height() - 1);
    const auto across_term = [&](int k) {
      const Expr column = clamp(columns.place(x, k), 0, input.width() - 1);
      return widening_mul(i16(input(column, row)), columns.weight(x, k));
    };
    across(x, tap, y) = u16((across_term(0) + across_term(1)) >> 4);

    // The vertical pass. OpenCV keeps the high half of each product, and then rounds their sum.
    const auto down_term = [&](int k) {
      return mul_shift_right(across(x, k, y), u16(rows.weight(y, k)), 16);
    };
    output(x, y) = u8((down_term(0) + down_term(1) + 2) >> 2);
  }

  void schedule() {
    input.dim(0).set_min(0).dim(1).set_min(0);
    output.dim(0).set_min(0).dim(1).set_min(0);
    input.set_estimates({{0, 1024}, {0, 768}});
    output.set_estimates({{0, 512}, {0, 512}});
    if (using_autoscheduler()) {
      return;
    }
    // The taps depend only on the sizes, so every schedule works them out once, on the CPU.
    for (Func table : {columns.place, columns.weight, rows.place, rows.weight}) {
      table.compute_root();
    }
    switch (schedule_kind.value()) {
      case Schedule::scalar:
        // Halide's default: loops over y and x, with `across` inlined.
        break;
      case Schedule::simd:
        schedule_simd();
        break;
      case Schedule::parallel:
        schedule_simd();
        // Rows share nothing. Several to a task make it worth handing to a thread.
        output.parallel(y, task_rows, TailStrategy::GuardWithIf);
        break;
      case Schedule::gpu:
        schedule_gpu();
        break;
    }
  }

 private:
  Var x{"x"}, y{"y"}, tap{"tap"}, lane{"lane"};
  Taps columns, rows;
  Func across{"across"};

  /// Follows OpenCV's own mix of doubles and floats, since any other moves some weights by 1.
  /// Columns beyond the edge give all their weight to the edge, and rows do not.
  Taps taps_for(const std::string& name, const Expr& from, const Expr& to, bool snaps_to_edge) {
    const Expr step = strict_float(f64(1) / (f64(to) / f64(from)));
    const Expr centre = f32(strict_float((f64(x) + f64(0.5F)) * step - f64(0.5F)));
    const Expr first = i32(floor(centre));
    Expr fraction = strict_float(centre - f32(first));
    if (snaps_to_edge) {
      fraction = select(first < 0 || first >= from - 1, 0.0F, fraction);
    }
    Taps taps{Func(name + "_place"), Func(name + "_weight")};
    taps.place(x, tap) = first + tap;
    taps.weight(x, tap) = i16(round(strict_float(select(tap == 0, 1 - fraction, fraction) * 2048)));
    return taps;
  }

  void schedule_simd() {
    const int lanes = natural_vector_size<uint16_t>();
    // The guard lets the output be narrower than a vector.
    output.vectorize(x, lanes, TailStrategy::GuardWithIf);
    // Each lane reads from an offset of its own, so these loads stay scalar, and take most of the
    // time. Both rows go together, to share the offsets and the weights.
    across.compute_at(output, y)
        .store_in(MemoryType::Stack)
        .split(x, x, lane, lanes / 2, TailStrategy::RoundUp)
        .reorder(lane, tap, x)
        .vectorize(lane)
        .unroll(tap);
    for (Func table : {columns.place, columns.weight, rows.place, rows.weight}) {
      table.vectorize(x, lanes / 2, TailStrategy::RoundUp).unroll(tap);
    }
  }

  /// For CUDA and OpenCL. One thread makes one pixel, from four loads, so `across` stays inlined.
  void schedule_gpu() {
    // A block is one warp wide, so that a warp's stores are neighbours.
    output.gpu_tile(x, y, Var("block_x"), Var("block_y"), Var("thread_x"), Var("thread_y"), 32, 8,
                    TailStrategy::GuardWithIf);
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(GrayResize, gray_resize)
