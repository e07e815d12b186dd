#include <Halide.h>

#include "generators/resize/resize_arithmetic.h"
#include "generators/support/baking.h"
#include "generators/support/compute_as.h"
#include "generators/support/schedule_kind.h"
#include "generators/support/shuffle_lowering.h"
#include "generators/support/transposed_strips.h"
#include "runtime/portable/resize_tables.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using Method = ResizeMethod;

/// Resizes 8-bit gray, RGB or one channel of RGB to one plane: horizontally, then vertically, as
/// OpenCV and Pillow do.
/// runtime/portable/resize_tables.h describes the tables.
class Resize : public Generator<Resize> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<Method> general_method{"method", Method::linear, resize_method_names()};
  VectorWidth vector;
  /// With 3, a source of one channel is rows of interleaved RGB, and so is the output.
  GeneratorParam<int> interleaved{"interleaved", 1};
  /// With all four sides, the pipeline is for that one resize by this filter, whatever `method`
  /// says. It still takes the tables, but knows their sizes and the numbers beside them.
  GeneratorParam<int> source_width{"source_width", 0}, source_height{"source_height", 0};
  GeneratorParam<int> output_width{"width", 0}, output_height{"height", 0};
  GeneratorParam<std::string> filter{"filter", "linear"};
  /// A band reads at least so many source rows, and writes at most so many output rows.
  GeneratorParam<int> band_reads{"band_reads", 96, 16, 1 << 12};
  GeneratorParam<int> band_writes{"band_writes", 256, 1, 1 << 12};
  /// The output rows of a band, for the method `halve`.
  GeneratorParam<int> halving_band{"halving_band", 32, 1, 1 << 12};
  /// The vectors that the vertical pass sums at a time.
  GeneratorParam<int> tile_vectors{"tile_vectors", 4, 1, 16};

  Input<Buffer<uint8_t, 3>> source{"source"};  // channel, x, y
  Input<int16_t> luma_red{"luma_red"};
  Input<int16_t> luma_blue{"luma_blue"};
  Input<Buffer<int32_t, 1>> x_first{"x_first"};
  Input<Buffer<void, 3>> x_weights{"x_weights"};  // weight within the group, x, group
  Input<Buffer<int32_t, 1>> source_rows{"source_rows"};
  Input<Buffer<int32_t, 1>> y_first{"y_first"};
  Input<Buffer<void, 2>> y_weights{"y_weights"};  // tap, y
  Input<int64_t> row_step{"row_step", 0, 0, int64_t{1} << 48};
  Input<int32_t> row_slack{"row_slack", 0, 0, 1 << 24};
  Input<uint8_t> between_shift{"between_shift"};
  Input<bool> ties_to_even{"ties_to_even"};
  Input<float> area_scale{"area_scale"};
  Output<Buffer<uint8_t, 2>> output{"output"};

  void configure() {
    if (output_width > 0) {
      const auto chosen = static_cast<Filter>(std::ranges::find(filter_names, filter.value()) -
                                              filter_names.begin());
      _halide_user_assert(
          !detail::goes_vertical_first(chosen, source_width, source_height, output_height))
          << "Pillow's filters take two resizes for so tall a source, which cannot be baked in";
      baked = detail::make_resize_tables(
          chosen, {source_width, source_height, output_width, output_height});
    }
    method = baked ? resize_method_names().at(std::string(baked->method)) : general_method;
    x_weights.set_type(method == Method::area ? Float(32) : Int(16));
    y_weights.set_type(method == Method::area ? Float(32) : Int(32));
  }

  void generate() {
    source_row(y) =
        clamp(source_rows(clamp(y, 0, source_rows.dim(0).max())), 0, source.dim(2).max());
    gray(x, y) = gray_at(x, unsafe_promise_clamped(source_row(y), 0, source.dim(2).max()));
    if (method == Method::halve && interleaved > 1) {
      // Twice the sums that are needed, but without a shuffle until they are bytes again.
      const int depth = interleaved;
      const auto column = [&](const Expr& at) {
        return i16(gray(at, 2 * y)) + gray(at, 2 * y + 1);
      };
      means(x, y) = u8_sat((column(x) + column(x + depth) + 2) >> 2);
      output(x, y) = means(x / depth * 2 * depth + x % depth, y);
      return;
    }
    if (method == Method::halve) {
      output(x, y) = u8_sat(i16((pair_sum(2 * y) + pair_sum(2 * y + 1) + 2) >> 2));
      return;
    }
    groups(k, x, y) = cast(group() == 1 ? Int(32) : Int(16), gray(column_of(k, x), y));
    const Expr across = horizontal_pass();
    // Two of Pillow's samples to a word halve the transposing.
    horizontal(x, y) = method == Method::pillow ? u16(across) : across;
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
    if (method == Method::halve) {
      schedule_halving();
    } else if (vectorised()) {
      schedule_simd();
    } else {
      schedule_scalar();
    }
    if (schedule_kind == ScheduleKind::parallel) {
      output.parallel(band);
    }
  }

 private:
  static constexpr int most_unrolled_taps = 12;

  Method method = Method::linear;
  std::optional<detail::ResizeTables> baked;
  Var x{"x"}, y{"y"}, k{"k"}, part{"part"}, band{"band"};
  Func source_row{"source_row"}, gray{"gray"}, means{"means"}, groups{"groups"}, x_sum{"x_sum"},
      rows{"filtered_rows"}, horizontal{"horizontal"}, y_sum{"y_sum"};
  RDom x_taps, y_taps;
  TransposedStrips strips{x, y};

  bool vectorised() const { return schedule_kind != ScheduleKind::scalar; }
  /// Integer taps go in pairs: CPUs multiply and add two 16-bit products at once.
  int group() const { return method == Method::nearest || method == Method::area ? 1 : 2; }
  /// Pillow's weights do not fit 16 bits, so each is split into 256 * high + low.
  int parts() const { return method == Method::pillow ? 2 : 1; }
  ResizeArithmetic arithmetic() const {
    return baked ? ResizeArithmetic{method, Expr(baked->between_shift),
                                    Internal::make_bool(baked->ties_to_even), baked->area_scale}
                 : ResizeArithmetic{method, between_shift, ties_to_even, area_scale};
  }
  Expr step() const { return baked ? Expr(baked->row_step) : Expr(row_step); }
  Expr slack() const { return baked ? Expr(baked->row_slack) : Expr(row_slack); }
  Expr channels() const { return source.dim(0).extent(); }
  Expr width() const { return source.dim(1).extent(); }
  Expr y_tap_count() const { return y_weights.dim(0).extent(); }

  Expr gray_at(const Expr& column, const Expr& row) {
    const auto channel = [&](int c) { return i16(source(min(c, channels() - 1), column, row)); };
    return select(channels() == 1, source(0, column, row),
                  to_gray(channel(0), channel(1), channel(2), luma_red, luma_blue));
  }

  Expr pair_sum(const Expr& row) {
    const Expr both = concat_bits({gray(2 * x, row), gray(2 * x + 1, row)});
    return (both & 0xff) + (both >> 8);
  }

  /// Of a group's sample. A group is of one channel, and the channels' groups take turns.
  Expr column_of(const Expr& sample, const Expr& place) const {
    const int depth = interleaved;
    return min((place / depth * group() + sample) * depth + place % depth, width() - 1);
  }

  Expr horizontal_pass() {
    const int depth = interleaved;
    const Expr first =
        unsafe_promise_clamped(x_first(x / depth), 0, (width() / depth - 1) / group());
    if (method == Method::nearest) {
      return u8(groups(0, first, y));
    }
    x_taps = RDom(0, group(), 0, x_weights.dim(2).extent());
    const Expr sample = groups(x_taps.x, (first + x_taps.y) * depth + x % depth, y);
    const Expr weight = x_weights(group() * part + x_taps.x, x / depth, x_taps.y);
    const Expr start = arithmetic().x_start();
    x_sum(part, x, y) = select(part == 0, start, 0);
    x_sum(part, x, y) += cast(start.type(), sample) * cast(start.type(), weight);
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
      return arithmetic().y_term(rows(x, first + tap), y_weights(tap, y));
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
    x_first.dim(0).set_min(0);
    x_weights.dim(0).set_bounds(0, group() * parts());
    x_weights.dim(1).set_min(0).set_stride(group() * parts()).dim(2).set_min(0);
    if (method == Method::linear) {
      x_weights.dim(2).set_extent(2);
    }
    source_rows.dim(0).set_min(0);
    y_first.dim(0).set_min(0);
    y_weights.dim(0).set_min(0).dim(1).set_min(0);
    output.dim(0).set_min(0).dim(1).set_min(0);
    if (baked) {
      source.dim(1).set_extent(source_width).dim(2).set_extent(source_height);
      x_weights.dim(2).set_extent(baked->x_groups);
      y_weights.dim(0).set_extent(baked->y_taps);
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
    ties_to_even.set_estimate(false);
    area_scale.set_estimate(1);
    output.set_estimates({{0, 512}, {0, 512}});
  }

  /// Output rows per band. Neighbouring bands both filter the source rows that they share, so a
  /// band is as tall as the cache allows, and needs just under a whole number of strips.
  Expr band_height() const {
    const Expr shared = y_tap_count() + slack();
    const Expr rows_read = max(band_reads, (4 * shared + 15) / 16 * 16);
    const Expr height = (i64(rows_read - shared) << 24) / max(step(), 1);
    return i32(clamp(height, 1, band_writes.value()));
  }

  void specialize_on_layout(Stage reader) {
    if (interleaved > 1) {
      source.dim(0).set_extent(1).dim(1).set_stride(1);
      return;
    }
    for (const int count : {1, 3}) {
      reader.specialize(channels() == count && source.dim(1).stride() == count);
    }
    reader.specialize(channels() == 1 && source.dim(1).stride() == 3);
    reader.specialize_fail("the source must be gray, interleaved RGB, or one channel of that");
  }

  /// Fixed offsets need no transpose.
  void schedule_halving() {
    output.split(y, band, y, halving_band, TailStrategy::GuardWithIf);
    const int lanes = vector.lanes(UInt(8), get_target());
    if (interleaved > 1) {
      output.split(x, x, k, interleaved, TailStrategy::RoundUp)
          .unroll(k)
          .vectorize(x, 16, TailStrategy::ShiftInwards);
      means.compute_at(output, y)
          .hoist_storage(output, band)
          .vectorize(x, lanes, TailStrategy::ShiftInwards);
      source_row.compute_at(output, band);
      specialize_on_layout(means);
      return;
    }
    gray.compute_at(output, y).hoist_storage(output, band);
    if (vectorised()) {
      output.vectorize(x, lanes, TailStrategy::ShiftInwards);
      gray.align_storage(x, lanes).vectorize(x, lanes, TailStrategy::ShiftInwards);
    }
    specialize_on_layout(gray);
  }

  void schedule_scalar() {
    output.split(y, band, y, band_height(), TailStrategy::GuardWithIf);
    horizontal.compute_at(output, band);
    if (x_taps.defined()) {
      x_sum.compute_at(horizontal, x).unroll(part);
      x_sum.update().reorder(x_taps.x, part, x_taps.y).unroll(x_taps.x).unroll(part);
    }
    gray.compute_at(horizontal, y);
    specialize_on_layout(gray);
  }

  void schedule_simd() {
    const int lanes = vector.lanes(Int(32), get_target());
    const int tile = tile_vectors.value() * lanes;
    const Var xi("xi");
    const bool is_reused = method != Method::nearest;
    compute_as(groups, strips.transpose(gray, width(), group(), interleaved, is_reused)(k, x, y));
    compute_as(rows, strips.transpose_back(horizontal)(x, y));
    output.split(y, band, y, band_height(), TailStrategy::GuardWithIf)
        .split(x, x, xi, tile, TailStrategy::PredicateStores)
        .vectorize(xi);
    if (y_taps.defined()) {
      y_sum.compute_at(output, x).bound_extent(x, tile).store_in(MemoryType::Register).vectorize(x);
      y_sum.update().reorder(x, y_taps).vectorize(x);
      if (baked && baked->y_taps <= most_unrolled_taps) {
        y_sum.update().unroll(y_taps);
      }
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
      if (method == Method::linear || (baked && baked->x_groups <= most_unrolled_taps)) {
        sum.unroll(x_taps.y);
      }
    }
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Resize, resize)
