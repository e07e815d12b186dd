#include <Halide.h>

#include "generators/resize/resize_arithmetic.h"
#include "generators/support/baking.h"
#include "generators/support/compute_as.h"
#include "generators/support/element_type.h"
#include "generators/support/schedule_kind.h"
#include "generators/support/shuffle_lowering.h"
#include "generators/support/transposed_strips.h"
#include "runtime/portable/resize_groups.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using Method = ResizeMethod;

/// Resizes gray, RGB or one channel of a picture to one plane: horizontally, then vertically, as
/// OpenCV and Pillow do. resize_tables.h and resize_groups.h in runtime/portable describe the
/// tables.
class Resize : public Generator<Resize> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<Method> general_method{"method", Method::linear, resize_method_names()};
  VectorWidth vector;
  GeneratorParam<std::string> dtype{"dtype", "u8"};
  /// Lets the vector schedules for AVX2 and AArch64 call `stage` for the horizontal pass. That
  /// stage also takes interleaved channels, which the rest treats as one wide plane.
  GeneratorParam<bool> shuffles{"shuffles", false};
  /// With all four sides, the pipeline is for that one resize by this filter, whatever `method`
  /// says. It still takes the tables, but knows their sizes and the numbers beside them.
  GeneratorParam<int> source_width{"source_width", 0}, source_height{"source_height", 0};
  GeneratorParam<int> output_width{"width", 0}, output_height{"height", 0};
  GeneratorParam<std::string> filter{"filter", "linear"};
  /// A band reads at least so many source rows, and writes at most so many output rows.
  GeneratorParam<int> band_reads{"band_reads", 96, 16, 1 << 12};
  /// With `shuffles`, in place of `band_reads`: the bytes that a band holds between the passes.
  GeneratorParam<int> band_bytes{"band_bytes", 1 << 16, 1, 1 << 30};
  GeneratorParam<int> band_writes{"band_writes", 256, 1, 1 << 12};
  /// The vectors that the vertical pass sums at a time.
  GeneratorParam<int> tile_vectors{"tile_vectors", 4, 1, 16};

  Input<Buffer<void, 3>> source{"source"};  // channel, x, y
  Input<int16_t> luma_red{"luma_red"};
  Input<int16_t> luma_blue{"luma_blue"};
  Input<Buffer<int32_t, 1>> x_first{"x_first"};
  Input<Buffer<void, 3>> x_weights{"x_weights"};  // weight within the group, x, group
  Input<void*> stage{"stage"};
  Input<Buffer<int32_t, 1>> source_rows{"source_rows"};
  Input<Buffer<int32_t, 1>> y_first{"y_first"};
  Input<Buffer<int32_t, 2>> y_weights{"y_weights"};  // tap, y
  Input<int64_t> row_step{"row_step", 0, 0, int64_t{1} << 48};
  Input<int32_t> row_slack{"row_slack", 0, 0, 1 << 24};
  Input<uint8_t> between_shift{"between_shift"};
  Input<bool> rounds_between{"rounds_between"};
  Input<bool> ties_to_even{"ties_to_even"};
  Input<float> area_scale{"area_scale"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    if (output_width > 0) {
      const auto chosen = static_cast<Filter>(std::ranges::find(filter_names, filter.value()) -
                                              filter_names.begin());
      const detail::ResizeShape shape(source_width, source_height, output_width, output_height);
      _halide_user_assert(!detail::goes_vertical_first(chosen, shape))
          << "Pillow's filters take two resizes for so tall a source, which cannot be baked in";
      baked = detail::make_resize_tables(detail::simplified({shape, chosen}));
    }
    method = baked ? resize_method_names().at(std::string(baked->method)) : general_method;
    source.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
    x_weights.set_type(sums_floats(method) ? Float(32) : Int(16));
  }

  void generate() {
    source_row(y) =
        clamp(source_rows(clamp(y, 0, source_rows.dim(0).max())), 0, source.dim(2).max());
    gray(x, y) = gray_at(x, unsafe_promise_clamped(source_row(y), 0, source.dim(2).max()));
    const Expr sample = gray(min(x * group() + k, width() - 1), y);
    groups(k, x, y) = is_byte() ? cast(group() == 1 ? Int(32) : Int(16), sample) : sample;
    horizontal(x, y) = horizontal_pass();
    rows(x, y) = horizontal(x, y);
    output(x, y) = vertical_pass();
  }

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

  Method method = Method::linear;
  std::optional<detail::ResizeTables> baked;
  Var x{"x"}, y{"y"}, k{"k"}, part{"part"}, band{"band"};
  Func source_row{"source_row"}, gray{"gray"}, groups{"groups"}, x_sum{"x_sum"},
      rows{"filtered_rows"}, horizontal{"horizontal"}, y_sum{"y_sum"};
  RDom x_taps, y_taps;
  TransposedStrips strips{x, y};

  bool vectorised() const { return schedule_kind != ScheduleKind::scalar; }
  bool is_byte() const { return source.type() == UInt(8); }
  bool calls_stage() const {
    const Target cpu = get_target();
    return shuffles && vectorised() &&
           (cpu.has_feature(Target::AVX2) || (cpu.arch == Target::ARM && cpu.bits == 64));
  }
  /// Integer taps go in pairs: CPUs multiply and add two 16-bit products at once.
  int group() const { return method == Method::nearest || sums_floats(method) ? 1 : 2; }
  /// Pillow's weights do not fit 16 bits, so each is split into 256 * high + low.
  int parts() const { return method == Method::pillow ? 2 : 1; }
  ResizeArithmetic arithmetic() const {
    if (!baked) {
      return {method, source.type(), between_shift, rounds_between, ties_to_even, area_scale};
    }
    return {method,
            source.type(),
            Expr(baked->between_shift),
            rounds_between,
            Internal::make_bool(baked->ties_to_even),
            baked->area_scale};
  }
  Expr step() const { return baked ? Expr(baked->row_step) : Expr(row_step); }
  Expr slack() const { return baked ? Expr(baked->row_slack) : Expr(row_slack); }
  Expr channels() const { return source.dim(0).extent(); }
  Expr width() const { return source.dim(1).extent(); }
  Expr y_tap_count() const { return y_weights.dim(0).extent(); }

  Expr gray_at(const Expr& column, const Expr& row) {
    if (!is_byte()) {
      return source(0, column, row);
    }
    const auto channel = [&](int c) { return i16(source(min(c, channels() - 1), column, row)); };
    return select(channels() == 1, source(0, column, row),
                  to_gray(channel(0), channel(1), channel(2), luma_red, luma_blue));
  }

  Expr horizontal_pass() {
    const Expr first = unsafe_promise_clamped(x_first(x), 0, (width() - 1) / group());
    if (method == Method::nearest) {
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
    if (method == Method::nearest) {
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

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Resize, resize)
