#pragma once

#include <array>
#include <cstdint>

#include "runtime/portable/lanes/tables.h"

// The loops that filter rows by byte shuffles.
namespace calotype::detail::lanes {

/// Rows go four at a time, to share the tables and to wait for memory together.
inline constexpr int row_count = 4;

struct Rows {
  /// Each has `reach` bytes that may be read.
  std::array<const uint8_t*, row_count> from;
  std::array<uint8_t*, row_count> to;
  /// For a fused filter: each row's vertical weight, and the bytes of an output row.
  std::array<int32_t, row_count> weights;
  ptrdiff_t output_bytes;
};

using RowFilter = void (*)(const Tables&, const Rows&);

/// For weighted sums. It writes whole vectors, and so up to a vector past each row's end.
RowFilter summing_filter(const Tables& tables);

/// Both passes of two taps by two: each pair of rows makes one row of the output, and the first two
/// of `to` are written, up to their ends.
RowFilter fused_filter(const Tables& tables);

/// For `nearest`. It writes just the rows.
RowFilter picking_filter(const Tables& tables);

}  // namespace calotype::detail::lanes
