#pragma once

#include <Halide.h>

#include "generators/resize/resize_arithmetic.h"
#include "generators/support/element_type.h"
#include "runtime/portable/resize_groups.h"

namespace calotype::generators {

/// Adds the schedules; see resize.cpp.
class Resize;

/// Resizes gray, RGB or one channel of a picture to one plane: horizontally, then vertically, as
/// OpenCV and Pillow do. resize_tables.h and resize_groups.h in runtime/portable describe the
/// tables.
class ResizeAlgorithm : public Halide::Generator<Resize> {
 public:
  using Method = ResizeMethod;

  GeneratorParam<Method> general_method{"method", Method::linear, resize_method_names()};
  GeneratorParam<std::string> dtype{"dtype", "u8"};
  /// With all four sides, the pipeline is for that one resize by this filter, whatever `method`
  /// says. It still takes the tables, but knows their sizes and the numbers beside them.
  GeneratorParam<int> source_width{"source_width", 0}, source_height{"source_height", 0};
  GeneratorParam<int> output_width{"width", 0}, output_height{"height", 0};
  GeneratorParam<std::string> filter{"filter", "linear"};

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

 protected:
  Method method = Method::linear;
  std::optional<detail::ResizeTables> baked;
  Var x{"x"}, y{"y"}, k{"k"}, part{"part"};
  Func source_row{"source_row"}, gray{"gray"}, groups{"groups"}, x_sum{"x_sum"},
      rows{"filtered_rows"}, horizontal{"horizontal"}, y_sum{"y_sum"};
  RDom x_taps, y_taps;

  bool is_byte() const { return source.type() == UInt(8); }
  /// Integer taps go in pairs: CPUs multiply and add two 16-bit products at once.
  int group() const { return method == Method::nearest || sums_floats(method) ? 1 : 2; }
  /// Pillow's weights do not fit 16 bits, so each is split into 256 * high + low.
  int parts() const { return method == Method::pillow ? 2 : 1; }
  Expr step() const { return baked ? Expr(baked->row_step) : Expr(row_step); }
  Expr slack() const { return baked ? Expr(baked->row_slack) : Expr(row_slack); }
  Expr channels() const { return source.dim(0).extent(); }
  Expr width() const { return source.dim(1).extent(); }
  Expr y_tap_count() const { return y_weights.dim(0).extent(); }

 private:
  ResizeArithmetic arithmetic() const {
    if (!baked) {
      return {method, source.type(), between_shift, rounds_between, ties_to_even, area_scale};
    }
    return {method,
            source.type(),
            Expr(baked->between_shift),
            rounds_between,
            Halide::Internal::make_bool(baked->ties_to_even),
            baked->area_scale};
  }

  Expr gray_at(const Expr& column, const Expr& row) {
    if (!is_byte()) {
      return source(0, column, row);
    }
    const auto channel = [&](int c) {
      return cast<int16_t>(source(min(c, channels() - 1), column, row));
    };
    return select(channels() == 1, source(0, column, row),
                  to_gray(channel(0), channel(1), channel(2), luma_red, luma_blue));
  }

  Expr horizontal_pass() {
    const Expr first = unsafe_promise_clamped(x_first(x), 0, (width() - 1) / group());
    if (method == Method::nearest) {
      return cast<uint8_t>(groups(0, first, y));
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
    const Expr estimate = cast<int32_t>((cast<int64_t>(y) * step()) >> 24);
    const Expr first = clamp(y_first(y), estimate, estimate + slack());
    if (method == Method::nearest) {
      return rows(x, first);
    }
    const auto term = [&](const Expr& tap) {
      const Expr weight = y_weights(tap, y);
      return arithmetic().y_term(rows(x, first + tap),
                                 sums_floats(method) ? Halide::reinterpret<float>(weight) : weight);
    };
    if (method == Method::linear) {
      return arithmetic().y_finish(term(0) + term(1));
    }
    y_taps = RDom(0, y_tap_count());
    y_sum(x, y) = arithmetic().y_start();
    y_sum(x, y) += term(y_taps);
    return arithmetic().y_finish(y_sum(x, y));
  }
};

}  // namespace calotype::generators
