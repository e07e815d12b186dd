#include "generators/resize/resize_algorithm.h"
#include "generators/support/baking.h"
#include "generators/support/compute_as.h"
#include "generators/support/schedule_kind.h"
#include "generators/support/shuffle_lowering.h"
#include "generators/support/transposed_strips.h"
#include "runtime/portable/resize_groups.h"

namespace calotype::generators {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// The CPU schedules of ResizeAlgorithm.
class Resize : public ResizeAlgorithm {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;
  /// Lets the vector schedules for AVX2 and AArch64 call `stage` for the horizontal pass. That
  /// stage also takes interleaved channels, which the rest treats as one wide plane.
  GeneratorParam<bool> shuffles{"shuffles", false};
  /// A band reads at least so many source rows, and writes at most so many output rows.
  GeneratorParam<int> band_reads{"band_reads", 96, 16, 1 << 12};
  /// With `shuffles`, in place of `band_reads`: the bytes that a band holds between the passes.
  GeneratorParam<int> band_bytes{"band_bytes", 1 << 16, 1, 1 << 30};
  GeneratorParam<int> band_writes{"band_writes", 256, 1, 1 << 12};
  /// The vectors that the vertical pass sums at a time.
  GeneratorParam<int> tile_vectors{"tile_vectors", 4, 1, 16};

  void schedule() {
    constrain_buffers();
    if (using_autoscheduler()) {
      estimate();
      return;
    }
    lower_shuffles_for_speed(get_pipeline());
    if (calls_stage()) {
      schedule_vertical();
      schedule_shuffled();
    } else if (vectorised()) {
      schedule_vertical();
      is_byte() ? schedule_transposed() : schedule_gathered();
    } else {
      schedule_scalar();
    }
  }

 private:
  static constexpr int most_unrolled_taps = 12;
  static constexpr int narrow_tile = 16;

  Var band{"band"};
  TransposedStrips strips{x, y};

  bool vectorised() const { return schedule_kind != ScheduleKind::scalar; }
  bool calls_stage() const {
    const Target cpu = get_target();
    return shuffles && vectorised() &&
           (cpu.has_feature(Target::AVX2) || (cpu.arch == Target::ARM && cpu.bits == 64));
  }
  void constrain_buffers() {
    source.dim(0).set_min(0).dim(1).set_min(0).dim(2).set_min(0);
    if (!calls_stage()) {
      x_first.dim(0).set_min(0);
      x_weights.dim(0).set_bounds(0, group() * parts());
      x_weights.dim(1).set_min(0).set_stride(group() * parts()).dim(2).set_min(0);
    }
    if (method == Method::linear && !calls_stage()) {
      x_weights.dim(2).set_extent(2);
    }
    source_rows.dim(0).set_min(0);
    y_first.dim(0).set_min(0);
    y_weights.dim(0).set_min(0).dim(1).set_min(0);
    output.dim(0).set_min(0).dim(1).set_min(0);
    if (baked) {
      source.dim(1).set_extent(source_width).dim(2).set_extent(source_height);
      x_weights.dim(2).set_extent(detail::make_column_groups(*baked).count);
      y_weights.dim(0).set_extent(baked->y.taps);
      output.dim(0).set_extent(output_width).dim(1).set_extent(output_height);
    }
  }

  /// The standard case of `calotype compare`: gray 1024x768 to 512x512, by the method `linear`.
  void estimate() {
    // Autoschedulers take no specialisation, so they are given the gray one.
    source.dim(0).set_extent(1).dim(1).set_stride(1);
    source.set_estimates({{0, 1}, {0, 1024}, {0, 768}});
    luma_red.set_estimate(0);
    luma_blue.set_estimate(0);
    x_first.set_estimates({{0, 512}});
    x_weights.set_estimates({{0, 2}, {0, 512}, {0, 2}});
    source_rows.set_estimates({{0, 768}});
    y_first.set_estimates({{0, 512}});
    y_weights.set_estimates({{0, 2}, {0, 512}});
    row_step.set_estimate(3 << 23);
    row_slack.set_estimate(1);
    between_shift.set_estimate(0);
    stage.set_estimate(nullptr);
    rounds_between.set_estimate(false);
    ties_to_even.set_estimate(false);
    area_scale.set_estimate(1);
    output.set_estimates({{0, 512}, {0, 512}});
  }

  /// Output rows per band. Neighbouring bands both filter the source rows that they share, so a
  /// band is as tall as the cache allows, and needs just under a whole number of strips.
  Expr band_height() const {
    const Expr shared = y_tap_count() + slack();
    Expr rows_read = max(band_reads, (4 * shared + 15) / 16 * 16);
    if (calls_stage()) {
      const Expr fitting = band_bytes / rows.type().bytes() / max(output.width(), 1);
      // Threads need several bands each more than they need to save rows.
      const bool is_parallel = schedule_kind == ScheduleKind::parallel;
      // A long filter's band may outgrow the cache, but should not outgrow the scratch that is
      // kept.
      const Expr sharing_little =
          clamp(60 * min(fitting, 1 << 20), 3 * shared, (is_parallel ? 6 : 12) * shared);
      rows_read = (max(is_parallel ? min(fitting, 96) : fitting, sharing_little) + 3) / 4 * 4;
    }
    const Expr height = (i64(rows_read - shared) << 24) / max(step(), 1);
    return i32(clamp(height, 1, band_writes.value()));
  }

  void split_into_bands(const Expr& height) {
    output.split(y, band, y, height, TailStrategy::GuardWithIf);
    if (schedule_kind == ScheduleKind::parallel) {
      output.parallel(band);
    }
  }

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
    split_into_bands(band_height());
    horizontal.compute_at(output, band);
    if (x_taps.defined()) {
      x_sum.compute_at(horizontal, x).unroll(part);
      x_sum.update().reorder(x_taps.x, part, x_taps.y).unroll(x_taps.x).unroll(part);
    }
    gray.compute_at(horizontal, y);
    specialize_on_layout(gray);
  }

  /// For outputs that meet `condition`, or if it is undefined for all the rest.
  Stage schedule_columns(const Expr& condition, int lanes, TailStrategy tail) {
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

  void schedule_vertical() {
    const int tile = tile_vectors.value() * vector.lanes(Int(32), get_target());
    split_into_bands(band_height());
    if (y_taps.defined()) {
      y_sum.compute_at(output, x)
          .store_in(MemoryType::Register)
          .bound_storage(x, std::max(tile, narrow_tile));
    }
    // The transposed schedule is too large to be compiled again for each width.
    if (!calls_stage()) {
      Stage sum = schedule_columns({}, tile, TailStrategy::PredicateStores);
      if (y_taps.defined() && baked && baked->y.taps <= most_unrolled_taps) {
        sum.unroll(y_taps);
      }
      return;
    }
    // With a fixed count, the weights and the rows' places leave the loop over x.
    for (const int taps : y_taps.defined() ? std::vector{2, 4} : std::vector<int>()) {
      schedule_columns(output.width() >= tile && y_tap_count() == taps, tile,
                       TailStrategy::ShiftInwards)
          .unroll(y_taps, taps, TailStrategy::GuardWithIf);
    }
    schedule_columns(output.width() >= tile, tile, TailStrategy::ShiftInwards);
    if (tile > narrow_tile) {
      schedule_columns(output.width() >= narrow_tile, narrow_tile, TailStrategy::ShiftInwards);
    }
    schedule_columns({}, narrow_tile, TailStrategy::PredicateStores);
  }

  /// See runtime/ops/resize/lane_stage.h. The stage reads a dense source in place, and then `gray`
  /// shrinks to one unused sample.
  void schedule_shuffled() {
    Func shuffled("shuffled_rows");
    shuffled.define_extern("calotype_run_stage", {Expr(stage), gray}, rows.type(), {x, y});
    const Expr is_dense = source.dim(1).stride() == 1;
    const Expr row = select(is_dense, 0, y);
    // Tells Halide what the stage reads, which spares asking the stage for each band.
    shuffled.function().extern_definition_proxy_expr() =
        gray(0, row) + gray(select(is_dense, 0, width() - 1), row);
    compute_as(rows, shuffled(x, y));
    // The stage writes whole vectors.
    shuffled.compute_at(output, band).bound_storage(x, (output.width() + 127) / 64 * 64);
    gray.compute_at(output, band);
    if (is_byte()) {
      const int lanes = vector.lanes(UInt(8), get_target());
      gray.specialize(channels() == 3 && source.dim(1).stride() == 3 && width() >= lanes)
          .vectorize(x, lanes, TailStrategy::ShiftInwards);
    }
  }

  /// Each lane loads its own sample.
  void schedule_gathered() {
    horizontal.compute_at(output, band)
        .vectorize(x, vector.lanes(Int(32), get_target()), TailStrategy::RoundUp);
    x_sum.compute_at(horizontal, x).reorder_storage(x, part, y).vectorize(x).update().vectorize(x);
    source_row.compute_at(horizontal, y);
  }

  void schedule_transposed() {
    const int lanes = vector.lanes(Int(32), get_target());
    const bool is_reused = method != Method::nearest;
    compute_as(groups, strips.transpose(gray, width(), group(), is_reused)(k, x, y));
    if (method == Method::pillow) {
      // Two samples to a word halve the transposing.
      const Func narrowed("narrowed");
      narrowed(x, y) = u16(horizontal(x, y));
      compute_as(rows, i32(strips.transpose_back(narrowed)(x, y)));
    } else {
      compute_as(rows, strips.transpose_back(horizontal)(x, y));
    }
    strips.schedule(LoopLevel(output, band), lanes, get_target());
    specialize_on_layout(strips.wide_copy());
    source_row.compute_at(strips.strip());

    if (x_taps.defined()) {
      x_sum.compute_at(strips.step())
          .store_in(MemoryType::Register)
          .reorder_storage(y, part, x)
          .reorder(y, part, x)
          .vectorize(y)
          .unroll(part)
          .unroll(x);
      Stage sum = x_sum.update().reorder(x_taps.x, y, part, x, x_taps.y);
      sum.vectorize(y).unroll(part).unroll(x);
      // Halide fails on such a reduction for RISC-V.
      if (group() > 1 && get_target().arch == Target::RISCV) {
        sum.unroll(x_taps.x);
      } else if (group() > 1) {
        sum.atomic().vectorize(x_taps.x);
      }
      if (method == Method::linear || (baked && baked->x.taps <= 2 * most_unrolled_taps)) {
        sum.unroll(x_taps.y);
      }
    }
  }
};

}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Resize, resize)
