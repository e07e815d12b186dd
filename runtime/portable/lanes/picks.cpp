// The horizontal pass of the nearest filters.

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "runtime/portable/lanes/vectors.h"

namespace calotype::detail::lanes {
namespace {

CALOTYPE_VECTOR_STEP std::array<Words, row_count> picked_vectors(const Rows& rows,
                                                                 const int32_t* places,
                                                                 const Vector& indices,
                                                                 int windows) {
  Starts starts;
  std::copy_n(places, lanes_per_vector, starts.begin());
  std::array<Words, row_count> picked = {};
  for (int first = 0; first < windows * lane_bytes; first += lane_bytes) {
    const Words within = indices_within(load(&indices), first);
#pragma GCC unroll 4
    for (int k = 0; k < row_count; ++k) {
      picked[k] |= shuffle(load_windows(rows.from[k] + first, starts), within);
    }
  }
  return picked;
}

CALOTYPE_VECTOR_CODE void pick_bytes(const Tables& tables, const Rows& given) {
  // Copies, since a store of bytes might change anything that a reference reaches.
  const Rows rows = given;
  const int windows = tables.windows;
  const ptrdiff_t last = tables.row_bytes - vector_bytes;
  const int32_t* starts = tables.starts.data();
  const Vector* indices = tables.indices.data();
  for (ptrdiff_t at = 0; at < last + vector_bytes; at += vector_bytes, starts += lanes_per_vector) {
    const std::array picked = picked_vectors(rows, starts, *indices++, windows);
#pragma GCC unroll 4
    for (int k = 0; k < row_count; ++k) {
      store(rows.to[k] + std::min(at, last), picked[k]);
    }
  }
}

/// Copies `Bytes` for each pixel but the last, since three bytes go fastest as four. With 0, it
/// copies just the pixel.
template <size_t Bytes>
CALOTYPE_VECTOR_CODE void copy_pixels(const Tables& tables, const Rows& given) {
  const Rows rows = given;
  const size_t pixel_bytes = tables.pixel_bytes;
  const std::span starts(tables.starts);
  const size_t padded = Bytes == 0 ? 0 : starts.size() - (Bytes == pixel_bytes ? 0 : 1);
  size_t at = 0;
  for (const int32_t start : starts.first(padded)) {
#pragma GCC unroll 4
    for (int k = 0; k < row_count; ++k) {
      std::memcpy(rows.to[k] + at, rows.from[k] + start, Bytes);
    }
    at += pixel_bytes;
  }
  for (const int32_t start : starts.subspan(padded)) {
    for (int k = 0; k < row_count; ++k) {
      std::memcpy(rows.to[k] + at, rows.from[k] + start, pixel_bytes);
    }
    at += pixel_bytes;
  }
}

}  // namespace

RowFilter picking_filter(const Tables& tables) {
  if (tables.windows > 0) {
    return pick_bytes;
  }
  const size_t power = std::bit_width(static_cast<unsigned>(tables.pixel_bytes - 1));
  return std::array{copy_pixels<1>, copy_pixels<2>,  copy_pixels<4>,
                    copy_pixels<8>, copy_pixels<16>, copy_pixels<0>}
      .at(std::min<size_t>(power, 5));
}

}  // namespace calotype::detail::lanes
