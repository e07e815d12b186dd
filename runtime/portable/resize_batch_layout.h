#pragma once

// The table that the generator resize_batch reads. The generator includes this file too.
namespace calotype::detail {

/// The table is one array of int32. It starts with these fields for each image.
enum ImageField : int {
  origin_field,  ///< Of the first pixel's lowest channel in the source's memory, in samples.
  origin_high_field,
  row_stride_field,
  row_stride_high_field,
  pixel_stride_field,
  first_channel_field,  ///< From the lowest channel, which matters where they run backwards.
  channel_stride_field,
  luma_stride_field,  ///< The channel stride for RGB that turns gray, and otherwise 0.
  last_column_field,
  luma_red_field,
  luma_blue_field,
  x_taps_field,
  y_taps_field,
  between_shift_field,
  rounds_between_field,
  ties_to_even_field,
  area_scale_field,  ///< A float's bits.
  is_linear_field,   ///< The filter `area` sums some sizes as `linear` does.
  // Where the image's lists start in the table. Images of one size share them.
  x_first_field,    ///< [x]: the first column.
  x_weights_field,  ///< [tap][x]; floats' bits for `area` and `real`.
  y_first_field,    ///< [y]: the first entry of the rows.
  y_weights_field,  ///< [y][tap]; floats' bits for `area` and `real`.
  rows_field,       ///< The source rows that the filter reads.
  image_fields,
};

/// A row's samples lie within so many of its first.
inline constexpr int most_row_reach = (1 << 30) - 1;

/// The tile of output pixels for which a block keeps filtered rows in shared memory.
inline constexpr int tile_columns = 32;
inline constexpr int tile_rows = 16;

/// The most that a tile keeps in shared memory; OpenCL promises no more.
inline constexpr int most_shared_bytes = 32'000;

}  // namespace calotype::detail
