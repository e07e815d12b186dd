// Resizes one plane of a picture, or the gray of RGB: horizontally and then vertically, as OpenCV
// and Pillow do. The host has turned the filter into tables, so each pass is a weighted sum:
//
//     rows(x, y)   = sum over t of x_weights(t, x) * gray(x_first(x) + t, y)
//     output(x, y) = sum over t of y_weights(t, y) * rows(x, y_first(y) + t)
//
// The scalar, SIMD and threaded schedules are below. The CUDA and OpenCL schedules are in
// resize_batch.cpp, because a GPU takes a whole batch in one launch. Both round as
// resize_arithmetic.cpp says. examples/gray_resize.cpp is a short version with all four schedules.
//
// Some cases skip this pipeline. An exact halving has halve.cpp. With the shuffled pass, `nearest`
// and a `linear` that shrinks the height by 1.6 or more run wholly in runtime/portable/lanes.
//
// To measure an edit of this file: scripts/compare-edit resize

#include "generators/resize/resize_inputs.h"
#include "generators/support/baking.h"
#include "generators/support/schedule_kind.h"
#include "generators/support/shuffle_lowering.h"
#include "generators/support/transposed_strips.h"

namespace calotype::generators {

using namespace Halide;
using namespace Halide::ConciseCasts;

class Resize : public ResizeInputs {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;
  /// Whether the program has runtime/portable/lanes, which is C++ for AVX2 and AArch64.
  GeneratorParam<bool> shuffles{"shuffles", false};
  /// A band reads at least so many source rows, and writes at most so many output rows.
  GeneratorParam<int> band_reads{"band_reads", 96, 16, 1 << 12};
  /// For the shuffled pass, in place of `band_reads`: the bytes of `rows` in a band.
  GeneratorParam<int> band_bytes{"band_bytes", 1 << 16, 1, 1 << 30};
  GeneratorParam<int> band_writes{"band_writes", 256, 1, 1 << 12};
  /// The vectors that the vertical pass sums at a time.
  GeneratorParam<int> tile_vectors{"tile_vectors", 4, 1, 16};

  void generate() {
    // Only the rows that the filter weighs are read.
    source_row(y) =
        clamp(source_rows(clamp(y, 0, source_rows.dim(0).max())), 0, source.dim(2).max());
    gray(x, y) = gray_at(x, unsafe_promise_clamped(source_row(y), 0, source.dim(2).max()));
    rows = horizontal_pass();
    output(x, y) = vertical_pass();
  }

  void schedule() {
    constrain_rows();
    if (across() != Across::shuffled) {
      constrain_columns();
    }
    if (using_autoscheduler()) {
      estimate();
      return;
    }
    lower_shuffles_for_speed(get_pipeline());

    // Every schedule works in bands of rows, so that `rows` is still in the cache when it is read.
    output.split(y, band, y, band_height(), TailStrategy::GuardWithIf);
    // Threads take whole bands, which share nothing. This comes first, because a specialisation
    // gets only the directives that came before it.
    if (schedule_kind == ScheduleKind::parallel) {
      output.parallel(band);
    }
    schedule_kind == ScheduleKind::scalar ? schedule_scalar() : schedule_simd();
  }

 private:
  /// The ways to make `rows`, which all give the same values. Each output column reads from an
  /// offset of its own, and Halide has no shuffle by indices that are known only at run time.
  enum class Across {
    scalar,
    shuffled,    ///< An extern stage does those shuffles. It is the fastest.
    transposed,  ///< For bytes: each lane takes another row, so that all lanes share the offsets.
    gathered,    ///< For wider samples: each lane loads its own.
  };

  /// Beyond this, unrolled taps gain nothing.
  static constexpr int most_unrolled_taps = 12;
  /// For outputs that are narrower than `tile_vectors`.
  static constexpr int narrow_tile = 16;

  Var x{"x"}, y{"y"}, k{"k"}, part{"part"}, band{"band"};
  Func source_row{"source_row"}, gray{"gray"}, x_sum{"x_sum"}, horizontal{"horizontal"}, rows,
      y_sum{"y_sum"};
  RDom x_taps, y_taps;
  TransposedStrips strips{x, y};

  Across across() const {
    const Target cpu = get_target();
    if (schedule_kind == ScheduleKind::scalar) {
      return Across::scalar;
    }
    if (shuffles &&
        (cpu.has_feature(Target::AVX2) || (cpu.arch == Target::ARM && cpu.bits == 64))) {
      return Across::shuffled;
    }
    return is_byte() ? Across::transposed : Across::gathered;
  }

  // The algorithm.

  Expr gray_at(const Expr& column, const Expr& row) {
    if (!is_byte()) {
      return source(0, column, row);
    }
    const auto channel = [&](int c) { return i16(source(min(c, channels() - 1), column, row)); };
    return select(channels() == 1, source(0, column, row),
                  to_gray(channel(0), channel(1), channel(2), luma_red, luma_blue));
  }

  Func horizontal_pass() {
    if (across() == Across::shuffled) {
      // The stage also takes interleaved channels, which the rest treats as one wide plane.
      const Type type =
          is_summed() ? arithmetic().x_finish(arithmetic().x_start()).type() : UInt(8);
      horizontal.define_extern("calotype_shuffle_rows", {Expr(stage), gray}, type, {x, y});
      return horizontal;
    }
    if (across() != Across::transposed) {
      const Func groups("groups");
      const Expr sample = gray(min(x * group() + k, width() - 1), y);
      groups(k, x, y) = is_byte() ? cast(group() == 1 ? Int(32) : Int(16), sample) : sample;
      horizontal(x, y) = horizontal_sum(groups);
      return horizontal;
    }
    const Expr sum = horizontal_sum(strips.transpose(gray, width(), group(), is_summed()));
    // Pillow's results are bytes, and two to a word halve the transposing.
    horizontal(x, y) = method == Method::pillow ? u16(sum) : sum;
    const Func widened("widened");
    widened(x, y) = cast(sum.type(), strips.transpose_back(horizontal)(x, y));
    return widened;
  }

  /// `groups(k, x, y)` is the column `group() * x + k` of `gray`.
  Expr horizontal_sum(const Func& groups) {
    const Expr first = unsafe_promise_clamped(x_first(x), 0, (width() - 1) / group());
    if (!is_summed()) {
      return u8(groups(0, first, y));
    }
    x_taps = RDom(0, group(), 0, x_weights.dim(2).extent());
    x_sum(part, x, y) = select(part == 0, arithmetic().x_start(), 0);
    x_sum(part, x, y) += arithmetic().x_term(groups(x_taps.x, first + x_taps.y, y),
                                             x_weights(group() * part + x_taps.x, x, x_taps.y));
    return arithmetic().x_finish(parts() == 1 ? x_sum(0, x, y)
                                              : 256 * x_sum(1, x, y) + x_sum(0, x, y));
  }

  Expr vertical_pass() {
    // The clamp changes nothing, but tells Halide which rows a band of the output needs.
    const Expr estimate = i32((i64(y) * step()) >> 24);
    const Expr first = clamp(y_first(y), estimate, estimate + slack());
    if (!is_summed()) {
      return rows(x, first);
    }
    const auto term = [&](const Expr& tap) {
      const Expr weight = y_weights(tap, y);
      return arithmetic().y_term(rows(x, first + tap),
                                 sums_floats(method) ? reinterpret<float>(weight) : weight);
    };
    if (method == Method::linear) {
      return arithmetic().y_finish(term(0) + term(1));
    }
    y_taps = RDom(0, y_tap_count());
    y_sum(x, y) = arithmetic().y_start();
    y_sum(x, y) += term(y_taps);
    return arithmetic().y_finish(y_sum(x, y));
  }

  bool is_summed() const { return method != Method::nearest; }

  // The schedules.

  /// Output rows per band. Neighbouring bands both filter the source rows that they share, so a
  /// band is as tall as the cache allows, and needs just under a whole number of strips.
  Expr band_height() const {
    const Expr shared = y_tap_count() + slack();
    Expr rows_read = max(band_reads, (4 * shared + 15) / 16 * 16);
    if (across() == Across::shuffled) {
      const Expr fitting = band_bytes / rows.type().bytes() / max(output.width(), 1);
      // Threads need several bands each more than they need to save rows.
      const bool is_parallel = schedule_kind == ScheduleKind::parallel;
      // A long filter's band may outgrow the cache, but not the scratch memory that is kept.
      const Expr sharing_little =
          clamp(60 * min(fitting, 1 << 20), 3 * shared, (is_parallel ? 6 : 12) * shared);
      rows_read = (max(is_parallel ? min(fitting, 96) : fitting, sharing_little) + 3) / 4 * 4;
    }
    const Expr height = (i64(rows_read - shared) << 24) / max(step(), 1);
    return i32(clamp(height, 1, band_writes.value()));
  }

  /// A constant stride between pixels lets the loads become dense.
  void specialize_on_layout(Stage reader) {
    for (const int count : {1, 3}) {
      reader.specialize(channels() == count && source.dim(1).stride() == count);
    }
    for (const int stride : {3, 4}) {
      reader.specialize(channels() == 1 && source.dim(1).stride() == stride);
    }
    // One channel of any other pixel is read sample by sample.
    reader.specialize(channels() == 1);
    reader.specialize_fail("the source must be one channel, or interleaved RGB");
  }

  void schedule_scalar() {
    // Each row is turned gray once and filtered once, however many outputs read it.
    horizontal.compute_at(output, band);
    gray.compute_at(horizontal, y);
    specialize_on_layout(gray);
    if (is_summed()) {
      x_sum.compute_at(horizontal, x).unroll(part);
      x_sum.update().reorder(x_taps.x, part, x_taps.y).unroll(x_taps.x).unroll(part);
    }
  }

  void schedule_simd() {
    vectorize_vertical();
    if (across() == Across::shuffled) {
      vectorize_shuffled();
    } else if (across() == Across::transposed) {
      vectorize_transposed();
    } else {
      vectorize_gathered();
    }
  }

  /// Along a row, all outputs share their rows and weights, so this pass has dense vectors.
  void vectorize_vertical() {
    const int tile = tile_vectors.value() * vector.lanes(Int(32), get_target());
    if (y_taps.defined()) {
      // A tile's sums stay in registers over all the taps.
      y_sum.compute_at(output, x)
          .store_in(MemoryType::Register)
          .bound_storage(x, std::max(tile, narrow_tile));
    }
    // With a fixed number of taps, the weights and the rows' places leave the loop over x.
    std::vector<int> unrolled;
    if (y_taps.defined() && !baked) {
      unrolled = {2, 4};
    } else if (y_taps.defined() && baked->y.taps <= most_unrolled_taps) {
      unrolled = {baked->y.taps};
    }
    // The other horizontal passes are too large to be compiled again for each case.
    if (across() != Across::shuffled) {
      Stage sum = vectorize_columns({}, tile, TailStrategy::PredicateStores);
      if (baked && !unrolled.empty()) {
        sum.unroll(y_taps);
      }
      return;
    }
    for (const int taps : unrolled) {
      vectorize_columns(output.width() >= tile && y_tap_count() == taps, tile,
                        TailStrategy::ShiftInwards)
          .unroll(y_taps, taps, TailStrategy::GuardWithIf);
    }
    // A last tile that overlaps the one before is faster than a masked store.
    vectorize_columns(output.width() >= tile, tile, TailStrategy::ShiftInwards);
    if (tile > narrow_tile) {
      vectorize_columns(output.width() >= narrow_tile, narrow_tile, TailStrategy::ShiftInwards);
    }
    vectorize_columns({}, narrow_tile, TailStrategy::PredicateStores);
  }

  /// For outputs that meet `condition`, or if it is undefined for all the rest. Returns the sum.
  Stage vectorize_columns(const Expr& condition, int lanes, TailStrategy tail) {
    const auto branch_of = [&](Stage loops) {
      return condition.defined() ? loops.specialize(condition) : loops;
    };
    const Var xi("xi");
    branch_of(Func(output)).split(x, x, xi, lanes, tail).vectorize(xi);
    if (!y_taps.defined()) {
      return Func(output);
    }
    branch_of(y_sum).vectorize(x, lanes, TailStrategy::RoundUp);
    return branch_of(y_sum.update())
        .split(x, x, xi, lanes, TailStrategy::RoundUp)
        .reorder(xi, y_taps, x)
        .vectorize(xi);
  }

  void vectorize_shuffled() {
    // Tells Halide what the stage reads, which spares asking it for each band. It reads a dense
    // source in place, and then `gray` shrinks to one unused sample.
    const Expr is_dense = source.dim(1).stride() == 1;
    const Expr row = select(is_dense, 0, y);
    horizontal.function().extern_definition_proxy_expr() =
        gray(0, row) + gray(select(is_dense, 0, width() - 1), row);
    // The stage writes whole vectors, so its rows get room for one more.
    horizontal.compute_at(output, band).bound_storage(x, (output.width() + 127) / 64 * 64);
    gray.compute_at(output, band);
    if (is_byte()) {
      const int lanes = vector.lanes(UInt(8), get_target());
      gray.specialize(channels() == 3 && source.dim(1).stride() == 3 && width() >= lanes)
          .vectorize(x, lanes, TailStrategy::ShiftInwards);
    }
  }

  void vectorize_gathered() {
    horizontal.compute_at(output, band)
        .vectorize(x, vector.lanes(Int(32), get_target()), TailStrategy::RoundUp);
    x_sum.compute_at(horizontal, x).reorder_storage(x, part, y).vectorize(x).update().vectorize(x);
    source_row.compute_at(horizontal, y);
  }

  void vectorize_transposed() {
    strips.schedule(LoopLevel(output, band), vector.lanes(Int(32), get_target()), get_target());
    specialize_on_layout(strips.wide_copy());
    source_row.compute_at(strips.strip());
    if (!is_summed()) {
      return;
    }
    // The vectors run down a column, and a few columns' sums stay in registers together.
    x_sum.compute_at(strips.step())
        .store_in(MemoryType::Register)
        .reorder_storage(y, part, x)
        .reorder(y, part, x)
        .vectorize(y)
        .unroll(part)
        .unroll(x);
    Stage sum = x_sum.update().reorder(x_taps.x, y, part, x, x_taps.y);
    sum.vectorize(y).unroll(part).unroll(x);
    // A pair of taps becomes one multiply-add. Halide fails on such a reduction for RISC-V.
    if (group() > 1 && get_target().arch == Target::RISCV) {
      sum.unroll(x_taps.x);
    } else if (group() > 1) {
      sum.atomic().vectorize(x_taps.x);
    }
    if (method == Method::linear || (baked && baked->x.taps <= 2 * most_unrolled_taps)) {
      sum.unroll(x_taps.y);
    }
  }
};

}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Resize, resize)
