#include "calotype/ops/resize_gpu.h"

#include <bit>
#include <map>

#include "calotype/core/error.h"
#include "calotype/dispatch/variants.h"
#include "calotype/ops/recent_tables.h"
#include "calotype/ops/resize_batch_layout.h"
#include "calotype/ops/resize_tables.h"
#include "calotype/ops/resize_views.h"
#include "calotype/tensor/halide_buffer.h"
#include "calotype/tensor/overlap.h"

namespace calotype::detail {

/// The part of the table that images of one size share; see resize_batch_layout.h.
struct GpuTaps {
  std::string_view method;
  /// Those from x_taps_field on. The lists' places count from the start of `lists`.
  std::array<int32_t, image_fields> fields{};
  std::vector<int32_t> lists;
  /// The most rows that a tile reads.
  int32_t tile_rows_read = 0;

  [[nodiscard]] size_t size() const { return lists.size(); }

  void add_list(ImageField field, std::span<const int32_t> list) {
    fields[field] = static_cast<int32_t>(lists.size());
    lists.insert(lists.end(), list.begin(), list.end());
  }
};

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

/// One launch has one method, so each filter keeps to its own whatever the sizes.
GpuTaps make_gpu_taps(Filter filter, int source_width, int source_height, int width, int height) {
  const ResizeTables tables =
      make_filter_tables(filter, source_width, source_height, width, height);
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
  add_columns(taps, tables, width);
  add_rows(taps, tables, height);
  return taps;
}

void set_wide(int32_t* field, int64_t value) {
  field[0] = static_cast<int32_t>(value);
  field[1] = static_cast<int32_t>(value >> 32);
}

/// All that the generator takes, but the output.
struct Batch {
  explicit Batch(std::span<const GpuImage> images) : table(images.size() * image_fields) {
    for (const GpuImage& image : images) {
      const Reach reach = reach_of(image.pixels);
      const auto start = reinterpret_cast<intptr_t>(image.pixels.data_ptr());
      lowest = std::min(lowest, start + reach.lowest);
      highest = std::max(highest, start + reach.highest);
    }
    for (size_t n = 0; n < images.size(); ++n) {
      describe(n, images[n]);
    }
    const int sample_bytes = images[0].taps->method == "pillow" ? 1 : 4;
    if (shared_rows > most_shared_bytes / tile_columns / sample_bytes) {
      shared_rows = 0;
    }
  }

  void describe(size_t n, const GpuImage& image) {
    const GpuTaps& taps = *image.taps;
    const auto [place, is_new] = places.try_emplace(&taps, static_cast<int32_t>(table.size()));
    if (is_new) {
      table.insert(table.end(), taps.lists.begin(), taps.lists.end());
    }
    if (table.size() > INT32_MAX) {
      throw Error(ErrorCode::too_large, "resize: the batch is too large for one launch");
    }
    int32_t* fields = &table[n * image_fields];
    std::ranges::copy(taps.fields, fields);
    std::for_each(fields + x_first_field, fields + image_fields,
                  [start = place->second](int32_t& list) { list += start; });
    set_wide(fields + origin_field, reinterpret_cast<intptr_t>(image.pixels.data_ptr()) - lowest);
    set_wide(fields + row_stride_field, image.pixels.stride(0));
    fields[channels_field] = static_cast<int32_t>(image.pixels.size(2));
    fields[last_column_field] = static_cast<int32_t>(image.pixels.size(1) - 1);
    fields[luma_red_field] = image.luma.red;
    fields[luma_blue_field] = image.luma.blue;

    most_x_taps = std::max(most_x_taps, fields[x_taps_field]);
    most_y_taps = std::max(most_y_taps, fields[y_taps_field]);
    shared_rows = std::max(shared_rows, taps.tile_rows_read);
    all_gray &= fields[channels_field] == 1;
  }

  std::vector<int32_t> table;
  std::map<const GpuTaps*, int32_t> places;
  intptr_t lowest = INTPTR_MAX;
  intptr_t highest = 0;
  int32_t most_x_taps = 1;
  int32_t most_y_taps = 1;
  int32_t shared_rows = 0;
  bool all_gray = true;
};

/// The kernel reaches every image by an offset from the lowest. CUDA's addresses allow that between
/// allocations, and OpenCL's do not.
bool needs_packing(std::span<const GpuImage> images) {
  const auto owner = images[0].pixels.memory().owner;
  return images[0].pixels.device().kind == DeviceKind::opencl &&
         std::ranges::any_of(
             images, [&](const GpuImage& image) { return image.pixels.memory().owner != owner; });
}

std::vector<GpuImage> packed(std::span<const GpuImage> images) {
  // Aligned places get the copy's wide loads.
  const auto room_for = [](const GpuImage& image) { return (image.pixels.numel() + 15) / 16 * 16; };
  int64_t bytes = 0;
  for (const GpuImage& image : images) {
    bytes += room_for(image);
  }
  Tensor rest = empty({bytes}, {DType::u8, images[0].pixels.device()});
  std::vector<GpuImage> result(images.begin(), images.end());
  for (GpuImage& image : result) {
    image.pixels =
        rest.slice(0, 0, image.pixels.numel()).view(image.pixels.shape()).copy_(image.pixels);
    rest = rest.slice(0, room_for(image));
  }
  return result;
}

GpuImage with_taps(const Tensor& pixels, Size size, const ResizeOptions& options) {
  return {pixels, options.luma,
          recent_tables<make_gpu_taps>(
              options.filter, static_cast<int>(pixels.size(1)), static_cast<int>(pixels.size(0)),
              static_cast<int>(size.width), static_cast<int>(size.height))};
}

}  // namespace

GpuImage make_gpu_image(const Tensor& image, Size size, const ResizeOptions& options,
                        const Device& device) {
  Tensor pixels = image;
  if (image.device() != device || !image[0].is_contiguous()) {
    pixels = empty(image.shape(), {DType::u8, device}).copy_(image);
  }
  const int64_t width = image.size(1);
  if (goes_vertical_first(options.filter, {width, image.size(0)}, size)) {
    const Tensor shortened = empty({1, size.height, width}, {DType::u8, device});
    resize_on_gpu(shortened, std::array{with_taps(pixels, {width, size.height}, options)});
    pixels = shortened[0].unsqueeze(-1);
  }
  return with_taps(pixels, size, options);
}

Schedule resize_on_gpu(const Tensor& out, std::span<const GpuImage> images) {
  const Device device = images[0].pixels.device();
  if (out.device() != device || !out.is_contiguous()) {
    const Tensor dense = empty(out.shape(), {DType::u8, device});
    const Schedule schedule = resize_on_gpu(dense, images);
    out.copy_(dense);
    return schedule;
  }
  if (needs_packing(images)) {
    return resize_on_gpu(out, packed(images));
  }
  const Variant& variant = choose_variant(variants_of("resize", "u8", images[0].taps->method),
                                          {schedule_for(device.kind)});
  const Batch batch(images);
  const Tensor table = wrap(batch.table.data(), {std::ssize(batch.table)}).to(device);
  constexpr int32_t zero = 0;
  const int64_t width = out.size(2);
  const int64_t height = out.size(1);
  const auto* lowest = reinterpret_cast<void*>(batch.lowest);  // NOLINT(performance-no-int-to-ptr)
  const Buffer source = windows_over(lowest, DType::u8, batch.highest - batch.lowest);
  run_variant(variant, device, source.raw(),
              Buffer(table.data<const int32_t>(), {{table.numel(), 1}}).raw(), &batch.most_x_taps,
              &batch.most_y_taps, &batch.shared_rows, &batch.all_gray, &zero,
              Buffer(out.data_ptr(), DType::u8,
                     {{width, 1}, {height, width}, {out.size(0), width * height}})
                  .raw());
  return schedule_of(variant);
}

}  // namespace calotype::detail
