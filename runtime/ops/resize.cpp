#include "calotype/ops/resize.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "calotype/ops/operands.h"
#include "calotype/ops/recent_tables.h"
#include "calotype/ops/resize_tables.h"
#include "calotype/ops/resize_views.h"
#include "calotype/tensor/halide_buffer.h"

namespace calotype {
namespace {

using detail::Buffer;
using detail::ResizeTables;

void check_view(const ImageView& view, std::string_view role) {
  const auto fail = [&](ErrorCode code, std::string_view problem) {
    throw Error(code,
                fmt::format("resize: the {} ({}x{}) {}", role, view.width, view.height, problem));
  };
  if (view.data == nullptr || view.width < 1 || view.height < 1) {
    fail(ErrorCode::invalid_argument, "has no pixels");
  }
  const int64_t stride = std::abs(view.stride);
  if (std::cmp_less(stride, view.row_bytes())) {
    fail(ErrorCode::invalid_argument,
         fmt::format("has rows of {} bytes, but a stride of {}", view.row_bytes(), view.stride));
  }
  if (std::max(view.width, view.height) > max_image_side ||
      stride > max_image_bytes / view.height) {
    fail(ErrorCode::too_large, fmt::format("exceeds 2 GiB, or {} pixels a side", max_image_side));
  }
}

/// The addresses from the first byte to just past the last.
std::pair<uintptr_t, uintptr_t> extent_of(const ImageView& view) {
  const auto top = reinterpret_cast<uintptr_t>(view.row(0));
  const auto bottom = reinterpret_cast<uintptr_t>(view.row(view.height - 1));
  return {std::min(top, bottom), std::max(top, bottom) + view.row_bytes()};
}

void check_apart(const ImageView& source, const ImageView& output) {
  const auto [source_begin, source_end] = extent_of(source);
  const auto [output_begin, output_end] = extent_of(output);
  if (source_begin < output_end && output_begin < source_end) {
    throw Error(ErrorCode::invalid_argument, "resize: the output overlaps the source");
  }
}

Buffer buffer_of(const std::vector<int32_t>& table) {
  return {table.data(), {{std::ssize(table), 1}}};
}

void run(const Variant& variant, const ResizeTables& tables, const ImageView& source,
         const ImageView& output, const LumaWeights& luma) {
  const Buffer in(
      source.data,
      {{source.channels, 1}, {source.width, source.channels}, {source.height, source.stride}});
  const Buffer out(output.data, {{output.width, 1}, {output.height, output.stride}});

  const int64_t columns = std::ssize(tables.x_first);
  const int64_t group_stride = columns * tables.weights_per_group;
  const std::initializer_list<Buffer::Dimension> x_shape = {{tables.weights_per_group, 1},
                                                            {columns, tables.weights_per_group},
                                                            {tables.x_groups, group_stride}};
  const std::initializer_list<Buffer::Dimension> y_shape = {{tables.y_taps, 1},
                                                            {output.height, tables.y_taps}};
  const bool area = tables.method == "area";
  const Buffer x_weights = area ? Buffer(tables.x_area_weights.data(), x_shape)
                                : Buffer(tables.x_weights.data(), x_shape);
  const Buffer y_weights = area ? Buffer(tables.y_area_weights.data(), y_shape)
                                : Buffer(tables.y_weights.data(), y_shape);

  run_pipeline("resize", variant.entry, in.raw(), &luma.red, &luma.blue,
               buffer_of(tables.x_first).raw(), x_weights.raw(),
               buffer_of(tables.source_rows).raw(), buffer_of(tables.y_first).raw(),
               y_weights.raw(), &tables.row_step, &tables.row_slack, &tables.between_shift,
               &tables.ties_to_even, &tables.area_scale, out.raw());
}

Schedule resize_horizontal_first(const ImageView& source, const MutableImageView& output,
                                 const ResizeOptions& options) {
  const ResizeTables& tables = *detail::recent_tables<detail::make_resize_tables>(
      options.filter, source.width, source.height, output.width, output.height);
  const size_t bytes =
      source.row_bytes() * tables.source_rows.size() + output.row_bytes() * output.height;
  const Variant& variant = choose_variant(variants_of("resize", "u8", tables.method),
                                          options.schedule, bytes >= least_parallel_bytes);
  run(variant, tables, source, output, options.luma);
  return schedule_of(variant);
}

}  // namespace

void detail::check_resize_views(const ImageView& source, const ImageView& output) {
  if ((source.channels != 1 && source.channels != 3) || output.channels != 1) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("resize: expected 1 or 3 channels in and 1 out, got {} and {}",
                            source.channels, output.channels));
  }
  check_view(source, "source");
  check_view(output, "output");
}

Schedule detail::resize_on_cpu(const ImageView& source, const MutableImageView& output,
                               const ResizeOptions& options) {
  if (!goes_vertical_first(options.filter, {source.width, source.height},
                           {output.width, output.height})) {
    return resize_horizontal_first(source, output, options);
  }
  ImageBuffer buffer;
  const MutableImageView shortened = buffer.reshape(source.width, output.height, 1);
  resize_horizontal_first(source, shortened, options);
  return resize_horizontal_first(shortened, output, options);
}

Schedule resize(const ImageView& source, const MutableImageView& output,
                const ResizeOptions& options) {
  detail::check_resize_views(source, output);
  check_apart(source, output);
  if (device_for(options.schedule.kind).is_cpu()) {
    return detail::resize_on_cpu(source, output, options);
  }
  return resize_out(detail::tensor_of(output).select(-1, 0), detail::tensor_of(source), options);
}

void check_resize_schedule(const Schedule& schedule) {
  // Every method of a filter is built for the same schedules.
  choose_variant(variants_of("resize", "u8", "linear"),
                 detail::place("resize", {}, schedule).schedule, false);
}

}  // namespace calotype
