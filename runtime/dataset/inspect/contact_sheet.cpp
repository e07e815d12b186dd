#include "runtime/dataset/inspect/contact_sheet.h"

#include <fmt/core.h>

#include <cerrno>
#include <map>

#include "runtime/dataset/inspect/sheet.h"
#include "runtime/dataset/store/stored_array.h"

namespace calotype {
namespace {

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

Tile tile_of(const StoredDataset& dataset, size_t row) {
  const Record& record = dataset.store.index.rows[row];
  return {picture_in(dataset, row),
          {record.label ? fmt::format("{}: {}", *record.label, dataset.classes[*record.label])
                        : "no class",
           fmt::format("#{} {}", row, record.path.substr(record.path.rfind('/') + 1))}};
}

}  // namespace

void write_contact_sheet(const std::filesystem::path& array, const std::filesystem::path& png) {
  const std::optional<StoredDataset> dataset = open_dataset(array);
  if (!dataset || dataset->store.index.rows.empty()) {
    throw Error(ErrorCode::bad_data, "a sheet needs a .npy with rows from `calotype prep`")
        .about(array.native());
  }
  const std::vector<size_t> rows = rows_to_show(dataset->store.index.rows);
  const std::vector<uint8_t> sheet =
      draw_sheet(static_cast<int>(rows.size()), {dataset->recipe.width, dataset->recipe.height},
                 [&](int k) { return tile_of(*dataset, rows[k]); });
  make_folders(folder_of(png));
  AtomicFile file(png);
  file.write_at(0, sheet);
  file.commit();
}

}  // namespace calotype
