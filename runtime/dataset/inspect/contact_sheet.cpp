#include "runtime/dataset/inspect/contact_sheet.h"

#include <fmt/core.h>

#include <cerrno>
#include <map>

#include "runtime/codecs/png/png.h"
#include "runtime/dataset/inspect/bitmap_font.h"
#include "runtime/dataset/store/stored_array.h"
#include "runtime/images/framing.h"
#include "runtime/images/row_maker.h"

namespace calotype {
namespace {

constexpr int sheet_columns = 8;
constexpr int tile_side = 144;
constexpr int sheet_gap = 8;
constexpr int line_height = letter_height + 4;

/// Each class gets an equal share, evenly spread over its rows.
std::vector<size_t> rows_to_show(const std::vector<Record>& rows) {
  constexpr size_t most = 64;
  std::map<std::optional<int>, std::vector<size_t>> by_label;
  for (size_t row = 0; row < rows.size(); ++row) {
    by_label[rows[row].label].push_back(row);
  }
  const auto spread = [](const std::vector<size_t>& all, size_t count, std::vector<size_t>& to) {
    count = std::min(count, all.size());
    for (size_t k = 0; k < count; ++k) {
      to.push_back(all[k * all.size() / count]);
    }
  };
  std::vector<size_t> shares;
  for (const auto& [label, members] : by_label) {
    spread(members, rows.size() <= most ? most : std::max<size_t>(most / by_label.size(), 1),
           shares);
  }
  std::vector<size_t> shown;
  spread(shares, most, shown);
  return shown;
}

/// Undoes the recipe's last steps. The result is (H, W, C) bytes, in gray or RGB.
Tensor picture_in(const StoredDataset& dataset, size_t row) {
  const Recipe& recipe = dataset.recipe;
  Tensor stored = empty(recipe.shape(1), recipe.dtype);
  if (!dataset.store.read(
          row, {static_cast<uint8_t*>(stored.data_ptr()), static_cast<size_t>(stored.nbytes())})) {
    throw file_failure("read", dataset.path, EIO);
  }
  stored = recipe.layout == Layout::chw ? stored[0].permute({1, 2, 0})
                                        : stored.view({recipe.height, recipe.width, -1});
  const Tensor values = stored.to(DType::f32).clone();
  auto* value = values.data<float>();
  for (int64_t k = 0; k < values.numel(); ++k) {
    const int64_t c = k % recipe.channels();
    value[k] = static_cast<float>((value[k] * recipe.std[c] + recipe.mean[c]) / recipe.scale + 0.5);
  }
  const Tensor bytes = values.to(DType::u8);
  return recipe.color == Color::bgr ? bytes.flip(2).clone() : bytes;
}

void draw_tile(const StoredDataset& dataset, size_t row, const MutableImageView& cell) {
  const Recipe& recipe = dataset.recipe;
  const bool grows = std::max(recipe.width, recipe.height) < tile_side;
  const Recipe tile{.width = tile_side,
                    .height = cell.height - 2 * line_height,
                    .filter = grows ? Filter::pil_nearest : Filter::pil_bilinear,
                    .color = Color::rgb,
                    .fit = Fit::pad,
                    .pad_value = 255};
  const Tensor pixels = picture_in(dataset, row);
  RowMaker maker(tile);
  const uint8_t* small =
      maker
          .make({{pixels.data<uint8_t>(), recipe.width, recipe.height, recipe.channels()},
                 cvtcolor_weights,
                 frame(tile, recipe.width, recipe.height)},
                {})
          .data();
  for (int y = 0; y < tile.height; ++y) {
    std::copy_n(small + y * cell.row_bytes(), cell.row_bytes(), cell.row(y));
  }
  const Record& record = dataset.store.index.rows[row];
  const std::array<std::string, 2> lines = {
      record.label ? fmt::format("{}: {}", *record.label, dataset.classes[*record.label])
                   : "no class",
      fmt::format("#{} {}", row, record.path.substr(record.path.rfind('/') + 1))};
  for (int k = 0; k < 2; ++k) {
    write_letters({cell.row(tile.height + 4 + k * line_height), cell.width, letter_height,
                   cell.channels, cell.stride},
                  lines[k]);
  }
}

}  // namespace

void write_contact_sheet(const std::filesystem::path& array, const std::filesystem::path& png) {
  const std::optional<StoredDataset> dataset = open_dataset(array);
  if (!dataset || dataset->store.index.rows.empty()) {
    throw Error(ErrorCode::bad_data, "a sheet needs a .npy with rows from `calotype prep`")
        .about(array.native());
  }
  const std::vector<size_t> rows = rows_to_show(dataset->store.index.rows);
  const int count = static_cast<int>(rows.size());
  const Recipe& recipe = dataset->recipe;
  const int cell_height =
      frame({.width = tile_side, .height = tile_side, .fit = Fit::pad}, recipe.width, recipe.height)
          .shape.y.count +
      2 * line_height;
  ImageBuffer buffer;
  const MutableImageView sheet = buffer.reshape(
      std::min(count, sheet_columns) * (tile_side + sheet_gap) + sheet_gap,
      (count + sheet_columns - 1) / sheet_columns * (cell_height + sheet_gap) + sheet_gap, 3);
  std::fill_n(sheet.data, sheet.stride * sheet.height, 255);
  for (int k = 0; k < count; ++k) {
    const ptrdiff_t left = sheet_gap + k % sheet_columns * (tile_side + sheet_gap);
    const int top = sheet_gap + k / sheet_columns * (cell_height + sheet_gap);
    draw_tile(*dataset, rows[k],
              {sheet.row(top) + 3 * left, tile_side, cell_height, 3, sheet.stride});
  }
  make_folders(folder_of(png));
  AtomicFile file(png);
  file.write_at(0, encode_png(sheet));
  file.commit();
}

}  // namespace calotype
