#include "generators/resize/resize_arithmetic.h"
#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/schedule_kind.h"
#include "generators/support/windows.h"
#include "runtime/portable/resize_batch_layout.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using namespace calotype::detail;
using Method = ResizeMethod;

/// resize.cpp for a GPU: images of any sizes and layouts to images of one size, in one launch.
/// runtime/portable/resize_batch_layout.h describes the table.
class ResizeBatch : public Generator<ResizeBatch> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::gpu, schedule_names()};
  GeneratorParam<Method> method{"method", Method::linear, resize_method_names()};
  GeneratorParam<std::string> dtype{"dtype", "u8"};

  Input<Buffer<void, 2>> source{"source"};  // see windows.h
  Input<Buffer<int32_t, 1>> table{"table"};
  Input<int32_t> most_x_taps{"most_x_taps", 1, 1, INT32_MAX};
  Input<int32_t> most_y_taps{"most_y_taps", 1, 1, INT32_MAX};
  /// The most rows that a tile reads, or 0 if shared memory cannot hold them.
  Input<int32_t> shared_rows{"shared_rows", 0, 0, most_shared_bytes / tile_columns};
  /// Whether any image is RGB for a gray output.
  Input<bool> turns_gray{"turns_gray"};
  Input<int32_t> zero{"zero"};
  Output<Buffer<void, 4>> output{"output"};  // x, y, channel, image

  void configure() {
    source.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    const Expr first = entry(field(y_first_field) + y);
    if (method == Method::nearest) {
      output(x, y, c, n) = sample_at(entry(field(x_first_field) + x), first);
      return;
    }
    if (method == Method::linear) {
      output(x, y, c, n) = two_by_two(first);
      return;
    }
    Expr result = vertical(direct, [&](const Expr& tap) {
      direct.rows(x, r, y, c, n) =
          horizontal(direct, {x, r, y, c, n}, first + r, r < field(y_taps_field));
      return direct.rows(x, tap, y, c, n);
    });
    if (reuses_rows()) {
      const auto first_of = [&](const Expr& row) { return entry(field(y_first_field) + row); };
      const Expr top = first_of(tile * tile_rows);
      const Expr end =
          first_of(min(tile * tile_rows + tile_rows, output.height()) - 1) + field(y_taps_field);
      tiled.rows(x, r, tile, c, n) = horizontal(tiled, {x, r, tile, c, n}, top + r, top + r < end);
      const Expr from_tiles = vertical(tiled, [&](const Expr& tap) {
        const Expr row = first + tap - first_of(y / tile_rows * tile_rows);
        return tiled.rows(x, unsafe_promise_clamped(row, 0, max(shared_rows, 1) - 1), y / tile_rows,
                          c, n);
      });
      result = select(shared_rows > 0, from_tiles, result);
    }
    output(x, y, c, n) = result;
  }

  void schedule() {
    constrain_windows(source);
    table.dim(0).set_min(0);
    output.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0).dim(2).set_min(0).dim(3).set_min(
        0);

    const Var across("across");
    const Var down("down");
    const Var block("block");
    const Var step("step");
    const Var xi("xi");
    const Var yi("yi");
    constexpr int thread_rows = block_threads / tile_columns;
    output
        .tile(x, y, across, down, xi, yi, tile_columns, has_fixed_taps() ? 128 : tile_rows,
              TailStrategy::GuardWithIf)
        .split(yi, step, yi, thread_rows)
        // A tile's channels run side by side, and so share the cache.
        .reorder(step, xi, yi, c, across, down, n)
        .fuse(c, across, block)
        .fuse(block, down, block)
        .fuse(block, n, block)
        .gpu_blocks(block)
        .gpu_threads(xi, yi);
    if (has_fixed_taps()) {
      specialize_for_gray(Func(output));
      return;
    }
    specialize_for_gray(direct.x_sum.update());
    direct.y_sum.compute_at(output, step);
    direct.x_sum.compute_at(direct.y_sum, direct.y_tap.x);
    if (reuses_rows()) {
      output.specialize(shared_rows > 0);
      tiled.y_sum.compute_at(output, step);
      tiled.rows.compute_at(output, block)
          .store_in(MemoryType::GPUShared)
          // Without these the host would visit every block to find the largest.
          .bound_storage(x, tile_columns)
          .bound_storage(r, max(shared_rows, 1))
          .bound_storage(tile, 1)
          .bound_storage(c, 1)
          .bound_storage(n, 1)
          .tile(x, r, across, step, xi, yi, tile_columns, thread_rows, TailStrategy::GuardWithIf)
          .reorder(step, across, tile, c, n, xi, yi)
          .gpu_threads(xi, yi);
      specialize_for_gray(tiled.x_sum.compute_at(tiled.rows, step).update());
      drop_checks_in_kernels(get_pipeline());
    }
  }

 private:
  /// The two passes, and the rows between them.
  struct Passes {
    explicit Passes(const std::string& name)
        : x_sum(name + "_x_sum"), rows(name + "_rows"), y_sum(name + "_y_sum") {}

    Func x_sum, rows, y_sum;
    RDom y_tap;
  };

  Var x{"x"}, y{"y"}, c{"c"}, n{"n"}, r{"r"}, tile{"tile"};
  /// Each thread filters the rows that it needs.
  Passes direct{"direct"};
  /// A block filters its tile's rows once, into shared memory.
  Passes tiled{"tiled"};

  /// Such a pixel is so cheap that a thread makes 16 of a column, to share the reading of the
  /// table.
  bool has_fixed_taps() const { return method == Method::nearest || method == Method::linear; }
  bool reuses_rows() const { return method != Method::area; }
  bool is_byte() const { return source.type() == UInt(8); }

  void specialize_for_gray(Stage stage) {
    if (is_byte()) {
      stage.specialize(turns_gray);
    }
  }

  Expr entry(const Expr& index) {
    return table(unsafe_promise_clamped(index, 0, table.dim(0).max()));
  }
  Expr field(int offset) { return entry(n * int{image_fields} + offset); }
  Expr wide_field(int offset) { return i64(u32(field(offset))) | (i64(field(offset + 1)) << 32); }
  Expr weight(const Expr& index) {
    return sums_floats(method) ? reinterpret<float>(entry(index)) : entry(index);
  }

  ResizeArithmetic arithmetic(Method sums) {
    return {sums,
            source.type(),
            u8(field(between_shift_field)),
            field(rounds_between_field) != 0,
            field(ties_to_even_field),
            reinterpret<float>(field(area_scale_field))};
  }

  /// For `area`: `own`, or for an image that is summed as `linear`, that. Its sums are exact in
  /// floats.
  Expr or_linear(const Expr& own, const std::function<Expr(const ResizeArithmetic&)>& linear) {
    if (method != Method::area) {
      return own;
    }
    return select(field(is_linear_field) != 0, cast(own.type(), linear(arithmetic(Method::linear))),
                  own);
  }

  Expr added(const Expr& term) { return sums_floats(method) ? unfused(term, zero) : term; }

  /// `row` is a place in the image's list of rows.
  Expr sample_at(const Expr& column, const Expr& row) {
    const Expr start =
        wide_field(origin_field) + entry(field(rows_field) + row) * wide_field(row_stride_field);
    const Expr place = column * field(pixel_stride_field) + field(first_channel_field);
    const auto at = [&](const Expr& offset) {
      return at_offset(source, start, unsafe_promise_clamped(place + offset, 0, most_row_reach));
    };
    Expr own = at(c * field(channel_stride_field));
    if (!is_byte()) {
      return own;
    }
    // A gray image among colour ones reads its one channel three times.
    const auto channel = [&](int k) { return i16(at(k * field(luma_stride_field))); };
    return select(turns_gray,
                  to_gray(channel(0), channel(1), channel(2), i16(field(luma_red_field)),
                          i16(field(luma_blue_field))),
                  own);
  }

  Expr x_term(const Expr& tap, const Expr& row) {
    const Expr column = min(entry(field(x_first_field) + x) + tap, field(last_column_field));
    return added(arithmetic(method).x_term(
        sample_at(column, row), weight(field(x_weights_field) + tap * output.width() + x)));
  }

  Expr two_by_two(const Expr& first) {
    const ResizeArithmetic sums = arithmetic(method);
    const auto term = [&](int tap) {
      return sums.y_term(sums.x_finish(x_term(0, first + tap) + x_term(1, first + tap)),
                         weight(field(y_weights_field) + 2 * y + tap));
    };
    return sums.y_finish(term(0) + term(1));
  }

  Expr horizontal(Passes& passes, const std::vector<Var>& at, const Expr& row, const Expr& needed) {
    const ResizeArithmetic sums = arithmetic(method);
    RDom tap(0, most_x_taps);
    tap.where(tap < field(x_taps_field) && needed);

    passes.x_sum(at) = sums.x_start();
    passes.x_sum(at) += x_term(tap, row);
    const Expr sum = passes.x_sum(at);
    const Expr value =
        or_linear(sums.x_finish(sum), [&](auto& linear) { return linear.x_finish(i32(sum)); });
    return method == Method::pillow ? u8(value) : value;
  }

  Expr vertical(Passes& passes, const std::function<Expr(const Expr&)>& row_at) {
    const ResizeArithmetic sums = arithmetic(method);
    RDom& tap = passes.y_tap = RDom(0, most_y_taps);
    tap.where(tap < field(y_taps_field));
    const Expr row = row_at(tap);
    const Expr factor = weight(field(y_weights_field) + y * field(y_taps_field) + tap);
    passes.y_sum(x, y, c, n) = sums.y_start();
    passes.y_sum(x, y, c, n) += added(or_linear(
        sums.y_term(row, factor), [&](auto& linear) { return linear.y_term(u16(row), factor); }));
    const Expr sum = passes.y_sum(x, y, c, n);
    return or_linear(sums.y_finish(sum), [&](auto& linear) { return linear.y_finish(u16(sum)); });
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::ResizeBatch, resize_batch)
