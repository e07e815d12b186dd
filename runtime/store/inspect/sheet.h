#pragma once

#include <array>
#include <string>
#include <vector>

#include "calotype/ops/resize.h"
#include "runtime/base/function_ref.h"

// Lays small pictures out in a grid, each above its caption.
namespace calotype {

struct Tile {
  /// Dense (H, W, C) bytes, in gray or RGB.
  Tensor pixels;
  std::array<std::string, 2> caption;
};

/// A PNG file of `count` tiles, which are asked for one at a time. The cells have the proportions
/// of `usual`.
std::vector<uint8_t> draw_sheet(int count, Size usual, FunctionRef<Tile(int)> tile_at);

}  // namespace calotype
