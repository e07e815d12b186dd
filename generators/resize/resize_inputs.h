#pragma once

#include <Halide.h>

#include "generators/resize/resize_arithmetic.h"
#include "generators/support/element_type.h"
#include "runtime/portable/resize_groups.h"

namespace calotype::generators {

class Resize;

/// The arguments of the generator in resize.cpp, and what may be baked into them. resize_tables.h
/// and resize_groups.h in runtime/portable describe the tables.
class ResizeInputs : public Halide::Generator<Resize> {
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
  /// The shuffled pass reads this in place of the two above; see runtime/portable/lanes/stage.h.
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

 protected:
  Method method = Method::linear;
  std::optional<detail::ResizeTables> baked;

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

  /// What the vertical pass may count on.
  void constrain_rows() {
    source.dim(0).set_min(0).dim(1).set_min(0).dim(2).set_min(0);
    source_rows.dim(0).set_min(0);
    y_first.dim(0).set_min(0);
    y_weights.dim(0).set_min(0).dim(1).set_min(0);
    output.dim(0).set_min(0).dim(1).set_min(0);
    if (baked) {
      source.dim(2).set_extent(source_height);
      y_weights.dim(0).set_extent(baked->y.taps);
      output.dim(1).set_extent(output_height);
    }
  }

  /// What a horizontal pass in Halide may count on.
  void constrain_columns() {
    x_first.dim(0).set_min(0);
    x_weights.dim(0).set_bounds(0, group() * parts());
    x_weights.dim(1).set_min(0).set_stride(group() * parts()).dim(2).set_min(0);
    if (method == Method::linear) {
      x_weights.dim(2).set_extent(2);
    }
    if (baked) {
      source.dim(1).set_extent(source_width);
      x_weights.dim(2).set_extent(detail::make_column_groups(*baked).count);
      output.dim(0).set_extent(output_width);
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
};

}  // namespace calotype::generators
