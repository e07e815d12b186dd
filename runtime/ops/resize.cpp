#include "calotype/ops/resize.h"

#include <HalideRuntime.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <list>
#include <tuple>
#include <utility>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "calotype/dispatch/variants.h"
#include "calotype/ops/resize_tables.h"

namespace calotype {
namespace {

using detail::ResizeTables;

/// A halide_buffer_t together with its shape.
class Buffer {
 public:
  struct Dimension {
    size_t extent;
    ptrdiff_t stride;
  };

  template <typename T>
  Buffer(const T* data, std::initializer_list<Dimension> dimensions) {
    buffer_.host = reinterpret_cast<uint8_t*>(const_cast<T*>(data));
    buffer_.type = halide_type_of<T>();
    buffer_.dim = shape_.data();
    for (const auto& [extent, stride] : dimensions) {
      shape_[buffer_.dimensions++] = {0, static_cast<int32_t>(extent),
                                      static_cast<int32_t>(stride)};
    }
  }
  explicit Buffer(const std::vector<int32_t>& table) : Buffer(table.data(), {{table.size(), 1}}) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() = default;

  [[nodiscard]] const halide_buffer_t* raw() const { return &buffer_; }

 private:
  halide_buffer_t buffer_{};
  std::array<halide_dimension_t, 3> shape_;
};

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

const Variant& variant_for(std::string_view method, Schedule schedule, bool worth_threads) {
  if (schedule.kind == ScheduleKind::automatic) {
    const bool spread = worth_threads && !inside_parallel_loop() && threads() > 1;
    schedule.kind = spread ? ScheduleKind::parallel : ScheduleKind::simd;
  }
  return find_variant("resize", "u8", method, schedule);
}

void run(const Variant& variant, const ResizeTables& tables, const ImageView& source,
         const ImageView& output, const LumaWeights& luma) {
  const auto size = [](int count) { return static_cast<size_t>(count); };
  const Buffer in(source.data, {{size(source.channels), 1},
                                {size(source.width), source.channels},
                                {size(source.height), source.stride}});
  const Buffer out(output.data, {{size(output.width), 1}, {size(output.height), output.stride}});

  const size_t columns = tables.x_first.size();
  const ptrdiff_t group_stride = static_cast<ptrdiff_t>(columns) * tables.weights_per_group;
  const std::initializer_list<Buffer::Dimension> x_shape = {{size(tables.weights_per_group), 1},
                                                            {columns, tables.weights_per_group},
                                                            {size(tables.x_groups), group_stride}};
  const std::initializer_list<Buffer::Dimension> y_shape = {{size(tables.y_taps), 1},
                                                            {size(output.height), tables.y_taps}};
  const bool area = tables.method == "area";
  const Buffer x_weights = area ? Buffer(tables.x_area_weights.data(), x_shape)
                                : Buffer(tables.x_weights.data(), x_shape);
  const Buffer y_weights = area ? Buffer(tables.y_area_weights.data(), y_shape)
                                : Buffer(tables.y_weights.data(), y_shape);

  run_pipeline("resize", variant.entry, in.raw(), &luma.red, &luma.blue,
               Buffer(tables.x_first).raw(), x_weights.raw(), Buffer(tables.source_rows).raw(),
               Buffer(tables.y_first).raw(), y_weights.raw(), &tables.row_step, &tables.row_slack,
               &tables.between_shift, &tables.ties_to_even, &tables.area_scale, out.raw());
}

Schedule resize_horizontal_first(const ImageView& source, const MutableImageView& output,
                                 const ResizeOptions& options) {
  const ResizeTables& tables = tables_for(options.filter, source, output);

  // Below this many bytes read and written, waking a thread costs more than it saves.
  constexpr size_t least_parallel_bytes = 1 << 20;
  const size_t bytes =
      source.row_bytes() * tables.source_rows.size() + output.row_bytes() * output.height;
  const Variant& variant =
      variant_for(tables.method, options.schedule, bytes >= least_parallel_bytes);
  run(variant, tables, source, output, options.luma);
  return {variant.schedule, variant.isa};
}

/// Pillow turns the order round for very tall images, and its pixels depend on the order.
bool goes_vertical_first(Filter filter, const ImageView& source, const ImageView& output) {
  return filter >= Filter::pil_box && source.height > int64_t{100} * source.width &&
         output.height < source.height;
}

}  // namespace

Schedule resize(const ImageView& source, const MutableImageView& output,
                const ResizeOptions& options) {
  check_operands(source, output);
  if (!goes_vertical_first(options.filter, source, output)) {
    return resize_horizontal_first(source, output, options);
  }
  ImageBuffer buffer;
  const MutableImageView shortened = buffer.reshape(source.width, output.height, 1);
  resize_horizontal_first(source, shortened, options);
  return resize_horizontal_first(shortened, output, options);
}

void check_resize_schedule(const Schedule& schedule) {
  // Every method is built for the same schedules.
  variant_for("linear", schedule, false);
}

}  // namespace calotype
