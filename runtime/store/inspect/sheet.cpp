#include "runtime/store/inspect/sheet.h"

#include <algorithm>

#include "calotype/tensor/factories.h"
#include "runtime/codecs/png/png.h"
#include "runtime/execute/executor.h"
#include "runtime/plan/recipes.h"
#include "runtime/store/inspect/bitmap_font.h"

namespace calotype {
namespace {

constexpr int sheet_columns = 8;
constexpr int tile_side = 144;
constexpr int sheet_gap = 8;
constexpr int line_height = letter_height + 4;

void draw_tile(const Tile& tile, const MutableImageView& cell) {
  const Pixels picture = Pixels::of(tile.pixels);
  const bool grows = std::max(picture.width, picture.height) < tile_side;
  const Recipe recipe{.width = tile_side,
                      .height = cell.height - 2 * line_height,
                      .filter = grows ? Filter::pil_nearest : Filter::pil_bilinear,
                      .color = Color::rgb,
                      .fit = Fit::pad,
                      .pad_value = 255};
  Plan plan({picture.width, picture.height}, 3);
  frame(plan, recipe);
  const Tensor made = empty(plan.shape(), DType::u8);
  Workspace workspace;
  execute(plan, picture, workspace, made);
  const auto* small = made.data<const uint8_t>();
  for (int y = 0; y < recipe.height; ++y) {
    std::copy_n(small + y * cell.row_bytes(), cell.row_bytes(), cell.row(y));
  }
  for (int k = 0; k < 2; ++k) {
    write_letters({cell.row(recipe.height + 4 + k * line_height), cell.width, letter_height,
                   cell.channels, cell.stride},
                  tile.caption[k]);
  }
}

}  // namespace

std::vector<uint8_t> draw_sheet(int count, Size usual, FunctionRef<Tile(int)> tile_at) {
  Plan fitted(usual, 1);
  frame(fitted, {.width = tile_side, .height = tile_side, .fit = Fit::pad});
  const int cell_height = fitted.first_rescale()->shape.y.count + 2 * line_height;
  ImageBuffer buffer;
  const MutableImageView sheet = buffer.reshape(
      std::min(count, sheet_columns) * (tile_side + sheet_gap) + sheet_gap,
      (count + sheet_columns - 1) / sheet_columns * (cell_height + sheet_gap) + sheet_gap, 3);
  std::fill_n(sheet.data, sheet.stride * sheet.height, 255);
  for (int k = 0; k < count; ++k) {
    const ptrdiff_t left = sheet_gap + k % sheet_columns * (tile_side + sheet_gap);
    const int top = sheet_gap + k / sheet_columns * (cell_height + sheet_gap);
    draw_tile(tile_at(k), {sheet.row(top) + 3 * left, tile_side, cell_height, 3, sheet.stride});
  }
  return encode_png(sheet);
}

}  // namespace calotype
