#include "calotype/ops/resize.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <tuple>
#include <utility>

#include "calotype/core/error.h"
#include "calotype/ops/halide_buffer.h"
#include "calotype/ops/operands.h"
#include "calotype/ops/resize_tables.h"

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

void check_operands(const ImageView& source, const ImageView& output) {
  if ((source.channels != 1 && source.channels != 3) || output.channels != 1) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("resize: expected 1 or 3 channels in and 1 out, got {} and {}",
                            source.channels, output.channels));
  }
  check_view(source, "source");
  check_view(output, "output");
}

void check_apart(const ImageView& source, const ImageView& output) {
  const auto [source_begin, source_end] = extent_of(source);
  const auto [output_begin, output_end] = extent_of(output);
  if (source_begin < output_end && output_begin < source_end) {
    throw Error(ErrorCode::invalid_argument, "resize: the output overlaps the source");
  }
}

/// Photos come in few sizes, and building tables can take as long as the resize itself.
const ResizeTables& tables_for(Filter filter, const ImageView& source, const ImageView& output) {
  constexpr size_t most_entries = 16;
  constexpr size_t most_weights = 1 << 20;
  using Key = std::tuple<Filter, int, int, int, int>;
  using Entry = std::pair<Key, ResizeTables>;
  thread_local std::list<Entry> recent;

  const Key key{filter, source.width, source.height, output.width, output.height};
  if (const auto found = std::ranges::find(recent, key, &Entry::first); found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
  } else {
    std::erase_if(recent, [](const Entry& entry) { return entry.second.size() > most_weights; });
    recent.emplace_front(key, std::apply(detail::make_resize_tables, key));
    if (recent.size() > most_entries) {
      recent.pop_back();
    }
  }
  return recent.front().second;
}

const Variant& variant_for(std::string_view method, const Schedule& schedule, bool worth_threads) {
  return choose_variant(variants_of("resize", "u8", method), schedule, worth_threads);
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
  const ResizeTables& tables = tables_for(options.filter, source, output);
  const size_t bytes =
      source.row_bytes() * tables.source_rows.size() + output.row_bytes() * output.height;
  const Variant& variant =
      variant_for(tables.method, options.schedule, bytes >= detail::least_parallel_bytes);
  run(variant, tables, source, output, options.luma);
  return schedule_of(variant);
}

/// Pillow turns the order round for very tall images, and its pixels depend on the order.
bool goes_vertical_first(Filter filter, const ImageView& source, const ImageView& output) {
  return filter >= Filter::pil_box && source.height > int64_t{100} * source.width &&
         output.height < source.height;
}

Schedule resize_checked(const ImageView& source, const MutableImageView& output,
                        const ResizeOptions& options) {
  if (!goes_vertical_first(options.filter, source, output)) {
    return resize_horizontal_first(source, output, options);
  }
  ImageBuffer buffer;
  const MutableImageView shortened = buffer.reshape(source.width, output.height, 1);
  resize_horizontal_first(source, shortened, options);
  return resize_horizontal_first(shortened, output, options);
}

}  // namespace

Schedule resize(const ImageView& source, const MutableImageView& output,
                const ResizeOptions& options) {
  check_operands(source, output);
  check_apart(source, output);
  return resize_checked(source, output, options);
}

Schedule detail::resize_apart(const ImageView& source, const MutableImageView& output,
                              const ResizeOptions& options) {
  check_operands(source, output);
  return resize_checked(source, output, options);
}

Schedule detail::choose_resize_schedule(const Schedule& schedule, bool worth_threads) {
  // Every method is built for the same schedules.
  return schedule_of(variant_for("linear", schedule, worth_threads));
}

void check_resize_schedule(const Schedule& schedule) {
  detail::choose_resize_schedule(schedule, false);
}

}  // namespace calotype
