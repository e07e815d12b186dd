#pragma once

// The table that the generator resize_batch reads. The generator includes this file too.
namespace calotype::detail {

/// The table is one array of int32. It starts with these fields for each image. A 64-bit field
/// takes two places, the low half first.
enum ImageField : int {
  origin_field = 0,  ///< Of the first pixel in the source's memory.
  row_stride_field = 2,
  channels_field = 4,
  last_column_field,
  luma_red_field,
  luma_blue_field,
  x_taps_field,
  y_taps_field,
  between_shift_field,
  ties_to_even_field,
  area_scale_field,  ///< A float's bits.
  is_linear_field,   ///< The filter `area` sums some sizes as `linear` does.
  // Where the image's lists start in the table. Images of one size share them.
  x_first_field,    ///< [x]: the first column.
  x_weights_field,  ///< [tap][x]; floats' bits for `area`.
  y_first_field,    ///< [y]: the first entry of the rows.
  y_weights_field,  ///< [y][tap]; floats' bits for `area`.
  rows_field,       ///< The source rows that the filter reads.
  image_fields,
};

/// A block of threads makes a tile of this many output pixels.
inline constexpr int tile_columns = 32;
inline constexpr int tile_rows = 16;

/// The most that a tile keeps in shared memory; OpenCL promises no more.
inline constexpr int most_shared_bytes = 32'000;

}  // namespace calotype::detail
