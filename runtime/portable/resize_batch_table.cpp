#include "runtime/portable/resize_batch_table.h"

#include <algorithm>
#include <bit>

#include "runtime/portable/resize_tables.h"

namespace calotype::detail {
namespace {

int32_t stored_weight(int32_t whole, bool as_float) {
  return as_float ? std::bit_cast<int32_t>(static_cast<float>(whole)) : whole;
}

/// Undoes the CPU's grouping in pairs, and drops the taps without weight that it added.
void add_columns(GpuTaps& taps, const ResizeTables& tables, int width) {
  const bool split = tables.method == "pillow";
  const int group = split ? 2 : tables.weights_per_group;
  const int count = tables.x_groups * group;
  const auto weight = [&](int x, int tap) {
    if (tap >= count) {
      return 0;
    }
    const size_t at =
        (tap / group * tables.x_first.size() + x) * tables.weights_per_group + tap % group;
    if (tables.method == "area") {
      return std::bit_cast<int32_t>(tables.x_area_weights[at]);
    }
    return stored_weight(tables.x_weights[at] + (split ? 256 * tables.x_weights[at + group] : 0),
                         taps.method == "area");
  };

  std::vector<int32_t> first(width);
  std::vector<int32_t> skipped(width);
  int most = taps.method == "linear" ? 2 : 1;
  for (int x = 0; x < width; ++x) {
    skipped[x] = group == 2 && weight(x, 0) == 0 && weight(x, 1) != 0 ? 1 : 0;
    first[x] = group * tables.x_first[x] + skipped[x];
    for (int tap = most; tap < count; ++tap) {
      most = weight(x, skipped[x] + tap) != 0 ? tap + 1 : most;
    }
  }
  taps.fields[x_taps_field] = most;
  taps.add_list(x_first_field, first);
  taps.add_list(x_weights_field, {});
  for (int tap = 0; tap < most; ++tap) {
    for (int x = 0; x < width; ++x) {
      taps.lists.push_back(weight(x, skipped[x] + tap));
    }
  }
}

void add_rows(GpuTaps& taps, const ResizeTables& tables, int height) {
  taps.fields[y_taps_field] = tables.y_taps;
  taps.add_list(y_first_field, tables.y_first);
  taps.add_list(rows_field, tables.source_rows);
  taps.add_list(y_weights_field, {});
  for (const float weight : tables.y_area_weights) {
    taps.lists.push_back(std::bit_cast<int32_t>(weight));
  }
  for (const int32_t weight : tables.y_weights) {
    taps.lists.push_back(stored_weight(weight, taps.method == "area"));
  }
  for (int top = 0; top < height; top += tile_rows) {
    const int32_t last = tables.y_first[std::min(top + tile_rows, height) - 1];
    taps.tile_rows_read = std::max(taps.tile_rows_read, last + tables.y_taps - tables.y_first[top]);
  }
}

void set_wide(int32_t* field, int64_t value) {
  field[0] = static_cast<int32_t>(value);
  field[1] = static_cast<int32_t>(value >> 32);
}

/// Unlike their pointers, addresses in different allocations may be subtracted.
int64_t address_of(const uint8_t* byte) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(byte));
}

}  // namespace

GpuTaps make_gpu_taps(Filter filter, const ResizeShape& shape) {
  const ResizeTables tables = make_filter_tables(filter, shape);
  const bool is_linear = tables.method == "linear" || tables.method == "halve";
  GpuTaps taps;
  taps.method = is_linear ? "linear" : tables.method;
  if (filter == Filter::area) {
    taps.method = "area";
  }
  taps.fields[between_shift_field] = tables.between_shift;
  taps.fields[ties_to_even_field] = tables.ties_to_even ? 1 : 0;
  taps.fields[area_scale_field] = std::bit_cast<int32_t>(tables.area_scale);
  taps.fields[is_linear_field] = is_linear ? 1 : 0;
  add_columns(taps, tables, shape.x.count);
  add_rows(taps, tables, shape.y.count);
  return taps;
}

BatchTable::BatchTable(std::span<const BatchImage> images)
    : table(images.size() * image_fields), lowest(images[0].pixels.data) {
  int64_t highest = 0;
  for (const BatchImage& image : images) {
    for (const uint8_t* row : {image.pixels.row(0), image.pixels.row(image.pixels.height - 1)}) {
      lowest = std::min(lowest, row, std::less());
      highest = std::max(highest, address_of(row + image.pixels.row_bytes() - 1));
    }
  }
  last = highest - address_of(lowest);
  for (size_t n = 0; n < images.size() && table.size() <= INT32_MAX; ++n) {
    describe(n, images[n]);
  }
  const int sample_bytes = images[0].taps->method == "pillow" ? 1 : 4;
  if (shared_rows > most_shared_bytes / tile_columns / sample_bytes) {
    shared_rows = 0;
  }
}

void BatchTable::describe(size_t n, const BatchImage& image) {
  const GpuTaps& taps = *image.taps;
  const auto [place, is_new] = places_.try_emplace(&taps, static_cast<int32_t>(table.size()));
  if (is_new) {
    table.insert(table.end(), taps.lists.begin(), taps.lists.end());
  }
  int32_t* fields = &table[n * image_fields];
  std::ranges::copy(taps.fields, fields);
  for (int list = x_first_field; list < image_fields; ++list) {
    fields[list] = static_cast<int32_t>(int64_t{fields[list]} + place->second);
  }
  set_wide(fields + origin_field, address_of(image.pixels.data) - address_of(lowest));
  set_wide(fields + row_stride_field, image.pixels.stride);
  fields[channels_field] = image.pixels.channels;
  fields[last_column_field] = image.pixels.width - 1;
  fields[luma_red_field] = image.luma.red;
  fields[luma_blue_field] = image.luma.blue;

  most_x_taps = std::max(most_x_taps, fields[x_taps_field]);
  most_y_taps = std::max(most_y_taps, fields[y_taps_field]);
  shared_rows = std::max(shared_rows, taps.tile_rows_read);
  all_gray &= image.pixels.channels == 1;
}

}  // namespace calotype::detail
