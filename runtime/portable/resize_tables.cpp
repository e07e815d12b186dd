#include "runtime/portable/resize_tables.h"

#include <algorithm>
#include <utility>

#include "runtime/portable/resize_taps.h"

namespace calotype::detail {
namespace {

/// The widest vector of any schedule, in output columns.
constexpr int column_padding = 64;

struct Span {
  int begin;
  int end;
};

/// The taps of one output that carry any weight.
Span weighted_span(const Taps& taps, int output) {
  const double* weights = taps.of(output);
  Span span{0, taps.count};
  while (span.end - span.begin > 1 && weights[span.end - 1] == 0) {
    --span.end;
  }
  while (span.end - span.begin > 1 && weights[span.begin] == 0) {
    ++span.begin;
  }
  return span;
}

/// Lays the taps out in aligned groups. Those beyond an edge add their weight to the edge column.
void set_columns(ResizeTables& tables, const Taps& taps, int source_width) {
  const bool area = tables.method == "area";
  const bool split = tables.method == "pillow";
  const int group = area || tables.method == "nearest" ? 1 : 2;
  const auto column_of = [&](int x, int tap) {
    return std::clamp(taps.first[x] + tap, 0, source_width - 1);
  };

  const size_t padded = (taps.first.size() + column_padding - 1) / column_padding * column_padding;
  tables.x_first.resize(padded);
  tables.x_groups = tables.method == "linear" ? 2 : 1;
  for (int x = 0; x < taps.outputs(); ++x) {
    const Span span = weighted_span(taps, x);
    tables.x_first[x] = column_of(x, span.begin) / group;
    const int last_group = column_of(x, span.end - 1) / group;
    tables.x_groups = std::max(tables.x_groups, last_group - tables.x_first[x] + 1);
  }

  tables.weights_per_group = split ? 2 * group : group;
  const size_t size = padded * tables.x_groups * tables.weights_per_group;
  area ? tables.x_area_weights.resize(size) : tables.x_weights.resize(size);
  for (int x = 0; x < taps.outputs(); ++x) {
    const Span span = weighted_span(taps, x);
    for (int tap = span.begin; tap < span.end; ++tap) {
      const int offset = column_of(x, tap) - group * tables.x_first[x];
      const size_t at = (offset / group * padded + x) * tables.weights_per_group + offset % group;
      const double weight = taps.of(x)[tap];
      const auto whole = static_cast<int32_t>(weight);
      if (area) {
        tables.x_area_weights[at] = static_cast<float>(weight);
      } else if (split) {
        tables.x_weights[at] = static_cast<int16_t>(whole & 0xff);
        tables.x_weights[at + group] = static_cast<int16_t>(whole >> 8);
      } else {
        tables.x_weights[at] = static_cast<int16_t>(tables.x_weights[at] + whole);
      }
    }
  }
}

/// Finds a line that y_first never falls below, and how far above it y_first gets.
void bound_rows(ResizeTables& tables) {
  const auto outputs = static_cast<int64_t>(tables.y_first.size());
  tables.row_step = (int64_t{tables.y_first.back()} << 24) / std::max<int64_t>(outputs - 1, 1);
  int32_t lowest = 0;
  int32_t highest = 0;
  for (int64_t y = 0; y < outputs; ++y) {
    const auto excess = static_cast<int32_t>(tables.y_first[y] - (y * tables.row_step >> 24));
    lowest = std::min(lowest, excess);
    highest = std::max(highest, excess);
  }
  tables.source_rows.insert(tables.source_rows.begin(), -lowest, tables.source_rows.front());
  for (int32_t& first : tables.y_first) {
    first -= lowest;
  }
  tables.row_slack = highest - lowest;
}

/// Lists only the rows that some output reads: a strong shrink without antialiasing skips most.
void set_rows(ResizeTables& tables, const Taps& taps, int source_height) {
  tables.y_taps = tables.method == "linear" ? 2 : 1;
  for (int y = 0; y < taps.outputs(); ++y) {
    tables.y_taps = std::max(tables.y_taps, weighted_span(taps, y).end);
  }
  int next_row = taps.first.front();
  for (int y = 0; y < taps.outputs(); ++y) {
    for (next_row = std::max(next_row, taps.first[y]); next_row < taps.first[y] + tables.y_taps;
         ++next_row) {
      tables.source_rows.push_back(std::clamp(next_row, 0, source_height - 1));
    }
    tables.y_first.push_back(static_cast<int32_t>(tables.source_rows.size()) - tables.y_taps);
    for (int tap = 0; tap < tables.y_taps; ++tap) {
      if (tables.method == "area") {
        tables.y_area_weights.push_back(static_cast<float>(taps.of(y)[tap]));
      } else {
        tables.y_weights.push_back(static_cast<int32_t>(taps.of(y)[tap]));
      }
    }
  }
  bound_rows(tables);
}

/// `taps_of(map, axis)` gives the taps along one axis.
template <typename TapsOf>
ResizeTables tables_of(const ResizeShape& shape, std::string_view method, TapsOf taps_of) {
  ResizeTables result;
  result.method = method;
  set_columns(result, taps_of(shape.x, Axis::x), shape.x.source);
  set_rows(result, taps_of(shape.y, Axis::y), shape.y.source);
  return result;
}

auto on_either_axis(Taps (*taps_of)(const AxisMap&)) {
  return [taps_of](const AxisMap& map, Axis /*axis*/) { return taps_of(map); };
}

ResizeTables linear_tables(const ResizeShape& shape) {
  ResizeTables tables = tables_of(shape, "linear", opencv_linear_taps);
  const auto halves = [](const AxisMap& map) {
    return map.is_plain() && map.source == 2 * map.scaled;
  };
  if (halves(shape.x) && halves(shape.y) && shape.x.count >= column_padding) {
    tables.method = "halve";
  }
  return tables;
}

ResizeTables area_tables(const ResizeShape& shape) {
  if (shape.x.scaled > shape.x.source || shape.y.scaled > shape.y.source) {
    return tables_of(shape, "linear", opencv_area_growing_taps);
  }
  const int64_t block = int64_t{opencv_whole_factor(shape.x)} * opencv_whole_factor(shape.y);
  if (block == 0) {
    return tables_of(shape, "area", on_either_axis(opencv_area_shrinking_taps));
  }
  if (shape.x.source == 2 * shape.x.scaled && block == 4) {
    // OpenCV rounds the ties of 2x2 blocks up, which is just what its linear arithmetic does.
    return linear_tables(shape);
  }
  ResizeTables tables = tables_of(shape, "area", on_either_axis(block_taps));
  tables.area_scale = 1.0F / static_cast<float>(block);
  return tables;
}

}  // namespace

ResizeTables make_resize_tables(Filter filter, const ResizeShape& shape) {
  const bool same = shape.x.source == shape.x.scaled && shape.y.source == shape.y.scaled;
  return make_filter_tables(same ? Filter::nearest : filter, shape);
}

ResizeTables make_filter_tables(Filter filter, const ResizeShape& shape) {
  switch (filter) {
    case Filter::nearest:
      return tables_of(shape, "nearest", on_either_axis(opencv_nearest_taps));
    case Filter::pil_nearest:
      return tables_of(shape, "nearest", on_either_axis(pillow_nearest_taps));
    case Filter::linear:
      return linear_tables(shape);
    case Filter::area:
      return area_tables(shape);
    case Filter::lanczos4:
      return tables_of(shape, "wide", on_either_axis(opencv_lanczos4_taps));
    case Filter::cubic: {
      ResizeTables tables = tables_of(shape, "wide", on_either_axis(opencv_cubic_taps));
      tables.between_shift = 14 + 14 - 22;
      tables.ties_to_even = true;
      return tables;
    }
    default: {
      ResizeTables tables = tables_of(shape, "pillow", [filter](const AxisMap& map, Axis /*axis*/) {
        return pillow_taps(filter, map);
      });
      tables.between_shift = 22;
      return tables;
    }
  }
}

}  // namespace calotype::detail
