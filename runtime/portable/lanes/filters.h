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
};

using RowFilter = void (*)(const Tables&, const Rows&);

/// For weighted sums. It writes whole vectors, and so up to a vector past each row's end.
RowFilter summing_filter(const Tables& tables);

/// For `nearest`. It writes just the rows.
RowFilter picking_filter(const Tables& tables);

}  // namespace calotype::detail::lanes
