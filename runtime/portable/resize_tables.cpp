#include "runtime/portable/resize_tables.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "runtime/portable/resize_taps.h"

namespace calotype::detail {
namespace {

struct Span {
  int begin;
  int end;
};

/// The taps of one output that carry any weight.
Span weighted_span(const double* weights, int count) {
  Span span{0, count};
  while (span.end > 1 && weights[span.end - 1] == 0) {
    --span.end;
  }
  while (span.end - span.begin > 1 && weights[span.begin] == 0) {
    ++span.begin;
  }
  return span;
}

/// Keeps the first `taps` weights of each output, in one loop where those are all.
void store_weights(AxisTable& table, const Taps& taps, bool as_float) {
  table.weights.resize(size_t{1} * taps.outputs() * table.taps);
  const auto store_all = [&](const auto& stored) {
    if (table.taps == taps.count) {
      std::ranges::transform(taps.weights, table.weights.begin(), stored);
      return;
    }
    for (int tap = 0; tap < table.taps; ++tap) {
      for (size_t k = 0; k < taps.first.size(); ++k) {
        table.weights[k * table.taps + tap] = stored(taps.weights[k * taps.count + tap]);
      }
    }
  };
  as_float
      ? store_all([](double weight) { return std::bit_cast<int32_t>(static_cast<float>(weight)); })
      : store_all([](double weight) { return static_cast<int32_t>(weight); });
}

/// The fewest taps that hold every weight, or at least `least`.
int taps_needed(const Taps& taps, int least) {
  int most = least;
  for (int k = 0; k < taps.outputs() && most < taps.count; ++k) {
    most = std::max(most, weighted_span(taps.of(k), taps.count).end);
  }
  return most;
}

/// Makes each output start at its first weight. Taps beyond an edge add their weight to the edge.
void set_columns(ResizeTables& tables, Taps taps, int source_width) {
  const int count = taps.count;
  for (int x = 0; x < taps.outputs(); ++x) {
    int& first = taps.first[x];
    double* weights = taps.of(x);
    if (first >= 0 && first + count <= source_width && weights[0] != 0) {
      continue;
    }
    auto [begin, end] = weighted_span(weights, count);
    for (; first + begin < 0 && end - begin > 1; ++begin) {
      weights[begin + 1] += weights[begin];
    }
    for (; first + end > source_width && end - begin > 1; --end) {
      weights[end - 2] += weights[end - 1];
    }
    first = std::clamp(first + begin, 0, source_width - 1);
    for (int tap = 0; tap < count; ++tap) {
      weights[tap] = begin + tap < end ? weights[begin + tap] : 0;
    }
  }
  tables.x.taps = taps_needed(taps, tables.method == "linear" ? 2 : 1);
  store_weights(tables.x, taps, tables.has_float_weights());
  tables.x.first = std::move(taps.first);
}

/// Finds a line that y.first never falls below, and how far above it y.first gets.
void bound_rows(ResizeTables& tables) {
  const auto outputs = static_cast<int64_t>(tables.y.first.size());
  tables.row_step = (int64_t{tables.y.first.back()} << 24) / std::max<int64_t>(outputs - 1, 1);
  int32_t lowest = 0;
  int32_t highest = 0;
  for (int64_t y = 0; y < outputs; ++y) {
    const auto excess = static_cast<int32_t>(tables.y.first[y] - (y * tables.row_step >> 24));
    lowest = std::min(lowest, excess);
    highest = std::max(highest, excess);
  }
  tables.source_rows.insert(tables.source_rows.begin(), -lowest, tables.source_rows.front());
  for (int32_t& first : tables.y.first) {
    first -= lowest;
  }
  tables.row_slack = highest - lowest;
}

/// Lists only the rows that some output reads: a strong shrink without antialiasing skips most.
void set_rows(ResizeTables& tables, Taps taps, int source_height) {
  const int count = tables.y.taps = taps_needed(taps, tables.method == "linear" ? 2 : 1);
  store_weights(tables.y, taps, tables.has_float_weights());
  std::vector<int32_t>& rows = tables.source_rows;
  int next_row = taps.first.front();
  rows.resize(std::min<size_t>(tables.y.weights.size(), taps.first.back() + count - next_row));
  int listed = 0;
  for (int& first : taps.first) {
    // Rows that the output before has listed are written again, which spares a branch.
    listed += std::min(first + count - next_row, count);
    next_row = first + count;
    std::iota(&rows[listed - count], &rows[listed - 1] + 1, first);
    first = listed - count;
  }
  rows.resize(listed);
  for (int32_t& row : rows) {
    row = std::clamp(row, 0, source_height - 1);
  }
  tables.y.first = std::move(taps.first);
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

bool grows(const ResizeShape& shape) {
  return shape.x.scaled > shape.x.source || shape.y.scaled > shape.y.source;
}

ResizeTables area_tables(const ResizeShape& shape) {
  if (grows(shape)) {
    return tables_of(shape, "linear", opencv_area_growing_taps);
  }
  const int64_t block = int64_t{opencv_whole_factor(shape.x)} * opencv_whole_factor(shape.y);
  if (block == 0) {
    return tables_of(shape, "area", on_either_axis(opencv_area_shrinking_taps));
  }
  if (shape.x.source == 2 * shape.x.scaled && block == 4) {
    // OpenCV rounds the ties of 2x2 blocks up, which is just what its linear arithmetic does.
    return tables_of(shape, "linear", opencv_linear_taps);
  }
  ResizeTables tables = tables_of(shape, "area", on_either_axis(block_taps));
  tables.area_scale = 1.0F / static_cast<float>(block);
  return tables;
}

/// For samples wider than a byte.
ResizeTables real_tables(const ResizeSpec& spec) {
  const Filter filter = spec.filter;
  const bool is_pillow = filter >= Filter::pil_box;
  ResizeTables tables = tables_of(spec.shape, "real", [&](const AxisMap& map, Axis /*axis*/) {
    if (is_pillow) {
      return pillow_real_taps(filter, map);
    }
    return filter == Filter::area && !grows(spec.shape) ? opencv_area_shrinking_taps(map)
                                                        : opencv_real_taps(filter, map);
  });
  tables.rounds_between = is_pillow && spec.dtype == DType::u16;
  return tables;
}

}  // namespace

bool halves(const ResizeSpec& spec) {
  constexpr int least_width = 32;
  const auto is_half = [](const AxisMap& map) {
    return map.is_plain() && map.source == 2 * map.scaled;
  };
  return (spec.filter == Filter::linear || spec.filter == Filter::area) && is_half(spec.shape.x) &&
         is_half(spec.shape.y) && spec.shape.x.count >= least_width && spec.channels <= 4;
}

ResizeSpec simplified(const ResizeSpec& spec) {
  const ResizeShape& shape = spec.shape;
  if (shape.x.source != shape.x.scaled || shape.y.source != shape.y.scaled) {
    return spec;
  }
  return {shape, Filter::nearest, DType::u8, spec.channels * size_of(spec.dtype)};
}

ResizeTables make_resize_tables(const ResizeSpec& spec) {
  const auto& [shape, filter, dtype, channels] = spec;
  if (dtype != DType::u8) {
    return real_tables(spec);
  }
  switch (filter) {
    case Filter::nearest:
      return tables_of(shape, "nearest", on_either_axis(opencv_nearest_taps));
    case Filter::pil_nearest:
      return tables_of(shape, "nearest", on_either_axis(pillow_nearest_taps));
    case Filter::linear:
      return tables_of(shape, "linear", opencv_linear_taps);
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
      ResizeTables tables = tables_of(shape, "pillow", [&](const AxisMap& map, Axis /*axis*/) {
        return pillow_taps(spec.filter, map);
      });
      tables.between_shift = 22;
      return tables;
    }
  }
}

}  // namespace calotype::detail
