#include "runtime/ops/resize/resize_wide.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "runtime/dispatch/pick.h"
#include "runtime/portable/halide_buffer.h"
#include "runtime/portable/resize_taps.h"

namespace calotype::detail {
namespace {

/// One axis, with every tap inside the source.
struct WideAxis {
  int taps = 0;
  std::vector<int32_t> first = {};
  /// Tap after tap.
  std::vector<float> weights = {};
};

Taps wide_taps(Filter filter, const AxisMap& map, bool grows) {
  switch (filter) {
    case Filter::nearest:
      return opencv_nearest_taps(map);
    case Filter::pil_nearest:
      return pillow_nearest_taps(map);
    case Filter::area:
      return grows ? opencv_real_taps(filter, map) : opencv_area_shrinking_taps(map);
    default:
      return filter > Filter::pil_nearest ? pillow_taps(filter, map)
                                          : opencv_real_taps(filter, map);
  }
}

WideAxis wide_axis(Filter filter, const AxisMap& map, bool grows) {
  const Taps taps = wide_taps(filter, map, grows);
  const double unit = filter > Filter::pil_nearest ? 1 << 22 : 1;
  WideAxis axis{std::min(taps.count, map.source)};
  axis.weights.resize(size_t{1} * axis.taps * map.count);
  for (int x = 0; x < map.count; ++x) {
    const int first = std::clamp(taps.first[x], 0, map.source - axis.taps);
    axis.first.push_back(first);
    for (int k = 0; k < taps.count; ++k) {
      const size_t tap = std::clamp(taps.first[x] + k, 0, map.source - 1) - first;
      axis.weights[tap * map.count + x] += static_cast<float>(taps.of(x)[k] / unit);
    }
  }
  return axis;
}

struct WideTables {
  /// With an entry for each channel of each column.
  WideAxis across;
  /// Its taps count among `rows`.
  WideAxis down;
  /// The source's rows that are read.
  std::vector<int32_t> rows;
};

WideTables make_wide_tables(Filter filter, const ResizeShape& shape, int channels) {
  const bool grows = shape.x.scaled > shape.x.source || shape.y.scaled > shape.y.source;
  const WideAxis columns = wide_axis(filter, shape.x, grows);
  WideTables tables{{columns.taps}, wide_axis(filter, shape.y, grows), {}};
  for (const int32_t first : columns.first) {
    for (int c = 0; c < channels; ++c) {
      tables.across.first.push_back(first * channels + c);
    }
  }
  for (const float weight : columns.weights) {
    tables.across.weights.insert(tables.across.weights.end(), channels, weight);
  }
  for (int32_t& first : tables.down.first) {
    for (int row = tables.rows.empty() ? first : std::max(first, tables.rows.back() + 1);
         row < first + tables.down.taps; ++row) {
      tables.rows.push_back(row);
    }
    first = static_cast<int32_t>(tables.rows.size()) - tables.down.taps;
  }
  return tables;
}

/// For the rows from `top` up to `bottom`.
void resize_band(const Tensor& out, const Tensor& image, const WideTables& tables,
                 bool rounds_between, const Schedule& schedule, int64_t top, int64_t bottom) {
  const WideAxis& down = tables.down;
  const int64_t samples = std::ssize(tables.across.first);
  const int32_t first_row = down.first[top];
  const int64_t rows = down.first[bottom - 1] + down.taps - first_row;
  ImageBuffer memory;
  const Buffer between(memory.reserve(sizeof(float) * samples * rows), DType::f32,
                       {{samples, 1}, {rows, samples}});
  const Buffer listed(&tables.rows[first_row], {{rows, 1}});
  const auto channels = static_cast<int>(image.size(2));
  const auto run = [&](std::string_view pass, const Buffer& from, const Buffer& first,
                       const Buffer& weights, const Buffer& to) {
    run_variant(choose_variant(variants_of("resize_wide", name(image.dtype()), pass), schedule), {},
                from.raw(), first.raw(), weights.raw(), listed.raw(), &channels, &rounds_between,
                to.raw());
  };
  run("across",
      {image.data_ptr(),
       image.dtype(),
       {{image.size(1) * channels, 1}, {image.size(0), image.stride(0)}}},
      {tables.across.first.data(), {{samples, 1}}},
      {tables.across.weights.data(), {{samples, 1}, {tables.across.taps, samples}}}, between);
  std::vector<int32_t> first(down.first.begin() + top, down.first.begin() + bottom);
  for (int32_t& row : first) {
    row -= first_row;
  }
  run("down", between, {first.data(), {{bottom - top, 1}}},
      {&down.weights[top], {{bottom - top, 1}, {down.taps, std::ssize(down.first)}}},
      {out[top].data_ptr(), out.dtype(), {{samples, 1}, {bottom - top, out.stride(0)}}});
}

}  // namespace

Schedule resize_wide(const Tensor& out, const Tensor& image, const ResizeShape& shape,
                     Filter filter, const Schedule& schedule) {
  const Schedule picked = pick_by_rule(image.nbytes() + out.nbytes(), schedule);
  if (!image.device().is_cpu() || !device_for(picked.kind).is_cpu() ||
      is_only_for_comparing(picked.kind)) {
    throw Error(
        ErrorCode::unavailable,
        fmt::format("resize takes {} only on the CPU, with the schedule scalar, simd or parallel",
                    long_name(image.dtype())));
  }
  const WideTables tables = make_wide_tables(filter, shape, static_cast<int>(image.size(2)));
  const bool is_scalar = picked.kind == ScheduleKind::scalar;
  const Schedule of_band{is_scalar ? ScheduleKind::scalar : ScheduleKind::simd, picked.isa};
  // A band reads some rows of the one before it again, so it is many taps high.
  const int64_t height = out.size(0);
  const int64_t band =
      std::max<int64_t>(std::max(64, 8 * tables.down.taps) * height / std::ssize(tables.rows), 1);
  parallel_for((height + band - 1) / band, picked.kind == ScheduleKind::parallel ? threads() : 1,
               [&](size_t k, int /*slot*/) {
                 const int64_t top = static_cast<int64_t>(k) * band;
                 resize_band(out, image, tables, filter >= Filter::pil_nearest, of_band, top,
                             std::min(top + band, height));
               });
  return {picked.kind, choose_variant(variants_of("resize_wide", "u16", "down"), of_band).isa};
}

}  // namespace calotype::detail
