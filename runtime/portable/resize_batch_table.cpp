#include "runtime/portable/resize_batch_table.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "runtime/portable/resize_tables.h"

namespace calotype::detail {
namespace {

void add_lists(GpuTaps& taps, const ResizeTables& tables) {
  // The filter `area` has floats even where its method has integers.
  const bool converts = taps.method == "area" && !tables.has_float_weights();
  const auto add_weight = [&](int32_t weight) {
    taps.lists.push_back(converts ? std::bit_cast<int32_t>(static_cast<float>(weight)) : weight);
  };
  const auto& [x, y] = std::tie(tables.x, tables.y);
  taps.fields[x_taps_field] = x.taps;
  taps.add_list(x_first_field, x.first);
  taps.add_list(x_weights_field, {});
  for (int tap = 0; tap < x.taps; ++tap) {
    for (int column = 0; column < x.outputs(); ++column) {
      add_weight(x.of(column)[tap]);
    }
  }
  taps.fields[y_taps_field] = y.taps;
  taps.add_list(y_first_field, y.first);
  taps.add_list(rows_field, tables.source_rows);
  taps.add_list(y_weights_field, {});
  std::ranges::for_each(y.weights, add_weight);
  for (int top = 0; top < y.outputs(); top += tile_rows) {
    const int32_t last = y.first[std::min(top + tile_rows, y.outputs()) - 1];
    taps.tile_rows_read = std::max(taps.tile_rows_read, last + y.taps - y.first[top]);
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

GpuTaps make_gpu_taps(const ResizeSpec& spec) {
  const ResizeTables tables = make_resize_tables(spec);
  const bool is_linear = tables.method == "linear";
  GpuTaps taps;
  taps.method = is_linear && spec.filter == Filter::area ? "area" : tables.method;
  taps.fields[between_shift_field] = tables.between_shift;
  taps.fields[rounds_between_field] = tables.rounds_between ? 1 : 0;
  taps.fields[ties_to_even_field] = tables.ties_to_even ? 1 : 0;
  taps.fields[area_scale_field] = std::bit_cast<int32_t>(tables.area_scale);
  taps.fields[is_linear_field] = is_linear ? 1 : 0;
  add_lists(taps, tables);
  return taps;
}

BatchTable::BatchTable(std::span<const BatchImage> images, DType dtype, int64_t channels)
    : table(images.size() * image_fields), lowest(images[0].data) {
  const int size = size_of(dtype);
  int64_t highest = 0;
  for (const BatchImage& image : images) {
    const uint8_t* low = image.data;
    const uint8_t* high = image.data;
    for (const BatchImage::Axis& axis : {image.rows, image.columns, image.channels}) {
      (axis.stride < 0 ? low : high) += axis.reach() * size;
    }
    lowest = std::min(lowest, low, std::less());
    highest = std::max(highest, address_of(high));
  }
  last = (highest - address_of(lowest)) / size;
  for (size_t n = 0; n < images.size() && table.size() <= INT32_MAX; ++n) {
    describe(n, images[n], size, images[n].channels.size > channels);
  }
  const int sample_bytes = images[0].taps->method == "pillow" ? 1 : 4;
  if (shared_rows > most_shared_bytes / tile_columns / sample_bytes) {
    shared_rows = 0;
  }
}

void BatchTable::describe(size_t n, const BatchImage& image, int sample_bytes, bool to_gray) {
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
  const int64_t first_channel = std::max<int64_t>(-image.channels.reach(), 0);
  set_wide(fields + origin_field,
           (address_of(image.data) - address_of(lowest)) / sample_bytes - first_channel);
  set_wide(fields + row_stride_field, image.rows.stride);
  fields[pixel_stride_field] = static_cast<int32_t>(image.columns.stride);
  fields[first_channel_field] = static_cast<int32_t>(first_channel);
  fields[channel_stride_field] = static_cast<int32_t>(image.channels.stride);
  fields[luma_stride_field] = to_gray ? fields[channel_stride_field] : 0;
  fields[last_column_field] = static_cast<int32_t>(image.columns.size - 1);
  fields[luma_red_field] = image.luma.red;
  fields[luma_blue_field] = image.luma.blue;

  most_x_taps = std::max(most_x_taps, fields[x_taps_field]);
  most_y_taps = std::max(most_y_taps, fields[y_taps_field]);
  shared_rows = std::max(shared_rows, taps.tile_rows_read);
  turns_gray |= to_gray;
}

}  // namespace calotype::detail
