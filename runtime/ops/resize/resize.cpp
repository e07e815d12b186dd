#include "calotype/ops/resize.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "calotype/core/error.h"
#include "runtime/ops/operands.h"
#include "runtime/ops/resize/recent_tables.h"
#include "runtime/ops/resize/resize_gpu.h"
#include "runtime/ops/resize/resize_sampling.h"
#include "runtime/ops/resize/resize_views.h"
#include "runtime/portable/picture_rules.h"
#include "runtime/portable/resize_arguments.h"
#include "runtime/portable/resize_tables.h"
#include "runtime/portable/scratch.h"

namespace calotype {
namespace {

using detail::ResizeShape;
using detail::ResizeTables;

void check_view(const ImageView& view, std::string_view role) {
  const auto failure = [&](ErrorCode code, std::string_view problem) {
    return Error(code,
                 fmt::format("resize: the {} ({}x{}) {}", role, view.width, view.height, problem));
  };
  switch (detail::fault_of(view)) {
    case detail::PictureFault::none:
      break;
    case detail::PictureFault::no_pixels:
      throw failure(ErrorCode::invalid_argument, "has no pixels");
    case detail::PictureFault::stride_too_short:
      throw failure(
          ErrorCode::invalid_argument,
          fmt::format("has rows of {} bytes, but a stride of {}", view.row_bytes(), view.stride));
    case detail::PictureFault::too_large:
      throw failure(ErrorCode::too_large,
                    fmt::format("exceeds 2 GiB, or {} pixels a side", max_image_side));
  }
}

const ResizeTables& tables_for(const ResizeShape& shape, Filter filter) {
  return *detail::recent_tables<detail::make_resize_tables>(filter, shape);
}

Variants variants_for(const ResizeTables& tables) {
  return variants_of("resize", "u8", tables.method);
}

/// An RGB `output` takes all of an RGB source's channels in one pass.
void run_resize(const ResizeTables& tables, const ImageView& source, std::optional<int> channel,
                const MutableImageView& output, const LumaWeights& luma, const Schedule& schedule) {
  const bool rgb = output.channels == 3;
  const auto as_bytes = [&](ImageView view) {
    return rgb ? ImageView{view.data, 3 * view.width, view.height, 1, view.stride} : view;
  };
  const Variant& variant = choose_variant(
      rgb ? variants_of("resize_rgb", "u8", tables.method) : variants_for(tables), schedule);
  detail::with_resize_arguments(
      tables, as_bytes(source), as_bytes(output), luma,
      [&](const auto*... arguments) { detail::run_variant(variant, {}, arguments...); }, channel);
}

Schedule resize_horizontal_first(const ImageView& source, std::optional<int> channel,
                                 const MutableImageView& output, const ResizeShape& shape,
                                 const ResizeOptions& options) {
  const ResizeTables& tables = tables_for(shape, options.filter);
  const Schedule schedule = schedule_of(choose_variant(variants_for(tables), options.schedule));
  if (!detail::is_vector_schedule(schedule) || !sampling_pays(tables, shape, output.channels)) {
    run_resize(tables, source, channel, output, options.luma, schedule);
    return schedule;
  }
  const detail::Sampling& sampling =
      *detail::recent_tables<detail::make_sampling>(options.filter, shape);
  if (tables.method == "nearest" && source.channels == output.channels) {
    sample(sampling, source, output, schedule);
    return schedule;
  }
  MutableImageView small{nullptr, sampling.run * output.width,
                         static_cast<int>(sampling.rows.size()), source.channels};
  const std::unique_ptr<void, detail::ReleaseScratch> memory(
      detail::allocate_scratch(small.row_bytes() * small.height));
  if (!memory) {
    throw std::bad_alloc();
  }
  small.data = static_cast<uint8_t*>(memory.get());
  sample(sampling, source, small, schedule);
  run_resize(sampling.tables, small, channel, output, options.luma, schedule);
  return schedule;
}

bool is_turned_round(const ResizeShape& shape, Filter filter) {
  return detail::goes_vertical_first(filter, shape.x.source, shape.y.source, shape.y.scaled);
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

Work detail::resize_work(const ImageView& source, const ResizeShape& shape, Filter filter) {
  const ResizeTables& tables =
      tables_for(is_turned_round(shape, filter) ? shape.only_down() : shape, filter);
  const size_t written = size_t{1} * shape.x.count * shape.y.count;
  return {variants_for(tables),
          static_cast<int64_t>(source.row_bytes() * tables.source_rows.size() + written),
          static_cast<int64_t>(source.row_bytes() * source.height + written), DeviceKind::cpu,
          least_parallel_resize_bytes};
}

detail::SourceInUse detail::source_in_use(const ResizeShape& shape, Filter filter) {
  const uint8_t all = is_turned_round(shape, filter) ? 1 : 0;
  SourceInUse used{std::vector(shape.x.source, all), std::vector(shape.y.source, all)};
  if (all != 0) {
    return used;
  }
  const ResizeTables& tables = tables_for(shape, filter);
  for (const int32_t row : tables.source_rows) {
    used.rows[row] = 1;
  }
  const int group = std::min(tables.weights_per_group, 2);
  for (const int32_t first : std::span(tables.x_first).first(shape.x.count)) {
    std::fill(used.columns.begin() + ptrdiff_t{group} * first,
              used.columns.begin() + std::min(group * (first + tables.x_groups), shape.x.source),
              1);
  }
  return used;
}

Schedule detail::resize_on_cpu(const ImageView& source, const MutableImageView& output,
                               const ResizeShape& shape, const ResizeOptions& options,
                               std::optional<int> channel) {
  if (!is_turned_round(shape, options.filter)) {
    return resize_horizontal_first(source, channel, output, shape, options);
  }
  ImageBuffer buffer;
  const MutableImageView shortened = buffer.reshape(source.width, output.height, output.channels);
  resize_horizontal_first(source, channel, shortened, shape.only_down(), options);
  return resize_horizontal_first(shortened, std::nullopt, output, shape.only_across(), options);
}

Schedule resize(const ImageView& source, const MutableImageView& output,
                const ResizeOptions& options) {
  detail::check_resize_views(source, output);
  if (detail::overlap(source, output)) {
    detail::refuse("resize: the output overlaps the source");
  }
  const ResizeShape shape = detail::shape_between(source, output);
  const Work work = detail::resize_work(source, shape, options.filter);
  return run_picked(work, options.schedule, [&](const Schedule& picked) {
    const Device device = detail::place_resize({}, picked).device;
    if (device.is_cpu()) {
      return detail::resize_on_cpu(source, output, shape, {options.filter, options.luma, picked});
    }
    return detail::resize_on_gpu(
        detail::tensor_of(output).select(-1, 0).unsqueeze(0),
        std::array{detail::make_gpu_image(detail::tensor_of(source), shape, options, device)});
  });
}

detail::Placement detail::place_resize(const Device& data, const Schedule& schedule) {
  // Every method of a filter is built for the same schedules.
  static const Variants any_method = variants_of("resize", "u8", "linear");
  Placement where = place("resize", data, schedule);
  where.schedule = schedule_of(choose_variant(any_method, pick_by_rule(0, where.schedule)));
  return where;
}

void check_resize_schedule(const Schedule& schedule) {
  detail::place_resize({}, schedule);
  if (is_only_for_comparing(schedule.kind)) {
    throw Error(ErrorCode::unavailable,
                fmt::format("the schedule {} was made for one size; it is for `calotype compare`",
                            name(schedule.kind)));
  }
}

}  // namespace calotype
