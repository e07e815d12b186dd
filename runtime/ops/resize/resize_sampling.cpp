#include "runtime/ops/resize/resize_sampling.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "runtime/dispatch/variants.h"
#include "runtime/portable/halide_buffer.h"

namespace calotype::detail {
namespace {

/// The most that any output reads, in whole pairs.
int run_of(const ResizeTables& tables) {
  return tables.method == "linear" ? 2 : 2 * tables.x_groups;
}

/// Moves each output's weights to the start of a run of its own.
void lay_out_in_runs(Sampling& sampling, const ResizeShape& shape) {
  ResizeTables& tables = sampling.tables;
  const std::vector<int16_t> before = std::exchange(tables.x_weights, {});
  const int taps = 2 * tables.x_groups;
  const auto at = [&](int x, int tap) {
    return 2 * (tap / 2 * tables.x_first.size() + x) + tap % 2;
  };
  for (int x = 0; x < shape.x.count; ++x) {
    int end = taps;
    while (end > 1 && before[at(x, end - 1)] == 0) {
      --end;
    }
    const int skipped = end > 1 && before[at(x, 0)] == 0 ? 1 : 0;
    sampling.run = std::max(sampling.run, (end - skipped + 1) / 2 * 2);
    sampling.gray_starts.push_back(2 * tables.x_first[x] + skipped);
  }
  tables.x_groups = tables.method == "linear" ? 2 : sampling.run / 2;
  tables.x_weights.resize(2 * tables.x_first.size() * tables.x_groups);
  for (int x = 0; x < shape.x.count; ++x) {
    int32_t& start = sampling.gray_starts[x];
    start = std::min(start, shape.x.source - sampling.run);
    for (int k = 0; k < sampling.run; ++k) {
      const int tap = start + k - 2 * tables.x_first[x];
      tables.x_weights[at(x, k)] = tap >= 0 && tap < taps ? before[at(x, tap)] : int16_t{0};
    }
    tables.x_first[x] = x * sampling.run / 2;
  }
}

}  // namespace

bool sampling_pays(const ResizeTables& tables, const ResizeShape& shape, int channels) {
  const int step = shape.x.source / shape.x.scaled;
  if (tables.method == "nearest") {
    return channels == 3 || step >= 4;
  }
  // Copying a run costs about as much as transposing this many bytes.
  constexpr int break_even = 6;
  return (tables.method == "linear" || tables.method == "wide") &&
         channels * (step - run_of(tables)) >= break_even;
}

Sampling make_sampling(Filter filter, const ResizeShape& shape) {
  Sampling sampling{.tables = make_resize_tables(filter, shape)};
  ResizeTables& tables = sampling.tables;
  if (tables.method == "nearest") {
    sampling.gray_starts.assign(tables.x_first.begin(), tables.x_first.begin() + shape.x.count);
    for (const int32_t first : tables.y_first) {
      sampling.rows.push_back(tables.source_rows[first]);
    }
    tables =
        make_resize_tables(filter, {shape.x.count, shape.y.count, shape.x.count, shape.y.count});
  } else {
    lay_out_in_runs(sampling, shape);
    sampling.rows = tables.source_rows;
    std::iota(tables.source_rows.begin(), tables.source_rows.end(), 0);
  }
  for (const int32_t start : sampling.gray_starts) {
    sampling.rgb_starts.push_back(3 * start);
  }
  return sampling;
}

void sample(const Sampling& sampling, const ImageView& source, const MutableImageView& small,
            const Schedule& schedule) {
  static const Variants variants = variants_of("sample", "u8", "");
  const Variant& variant = choose_variant(variants, schedule);
  const std::span starts = source.channels == 1 ? sampling.gray_starts : sampling.rgb_starts;
  const int64_t run = int64_t{sampling.run} * source.channels;
  const auto row_bytes = static_cast<int64_t>(source.row_bytes());
  const auto copy = [&](int64_t first, int64_t end, int64_t bytes) {
    if (end > first) {
      run_variant(variant, {},
                  Buffer(source.data, {{row_bytes, 1}, {source.height, source.stride}}).raw(),
                  Buffer(&starts[first], {{end - first, 1}}).raw(),
                  Buffer(sampling.rows.data(), {{small.height, 1}}).raw(),
                  Buffer(small.data + first * run,
                         {{bytes, 1}, {end - first, run}, {small.height, small.stride}})
                      .raw());
    }
  };
  // A run is copied as a power of two, but not where that would reach past either row's end.
  const auto rounded = static_cast<int64_t>(std::bit_ceil<uint64_t>(run));
  const auto too_late = [&](int32_t start) { return start + rounded > row_bytes; };
  const int64_t inner = std::min(std::ranges::find_if(starts, too_late) - starts.begin(),
                                 std::ssize(starts) - (rounded > run ? 1 : 0));
  copy(0, inner, rounded);
  copy(inner, std::ssize(starts), run);
}

}  // namespace calotype::detail
