#include "runtime/store/inspect/contact_sheet.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <map>

#include "runtime/store/formats/stored_array.h"
#include "runtime/store/inspect/sheet.h"
#include "runtime/store/prep/earlier_output.h"

namespace calotype {
namespace {

/// Each class gets an equal share, evenly spread over its rows.
std::vector<size_t> rows_to_show(const RecordList& rows) {
  constexpr size_t most = 64;
  std::map<std::optional<int>, std::vector<size_t>> by_label;
  for (size_t row = 0; row < rows.size(); ++row) {
    by_label[rows.label(row)].push_back(row);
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

/// Black for 0, and a bright colour of its own for each other label.
Tensor colors_for_labels(const Tensor& labels) {
  const Tensor colors = empty({labels.size(0), labels.size(1), 3}, DType::u8);
  const std::span bytes(colors.data<uint8_t>(), colors.numel());
  size_t place = 0;
  for (const float label : std::span(labels.data<const float>(), labels.numel())) {
    const auto number = static_cast<uint32_t>(std::lround(label));
    for (const uint32_t step : {151, 67, 29}) {
      bytes[place++] = number == 0 ? 0 : 48 + number * step % 207;
    }
  }
  return colors;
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
  const std::span all(value, values.numel());
  for (size_t k = 0; k < all.size(); ++k) {
    const size_t c = k % recipe.channels();
    all[k] = static_cast<float>((all[k] * recipe.std[c] + recipe.mean[c]) / recipe.scale);
  }
  if (recipe.color == Color::index) {
    return colors_for_labels(values);
  }
  // Few 16-bit pictures use their whole range.
  const float gain = recipe.depth == 16 ? 255 / std::max(std::ranges::max(all), 1.F) : 1;
  std::ranges::transform(all, all.begin(), [gain](float each) { return each * gain + 0.5F; });
  const Tensor bytes = values.to(DType::u8);
  return recipe.color == Color::bgr ? bytes.flip(2).clone() : bytes;
}

/// By its bytes too, since the index's paths start from wherever prep ran.
void check_is_no_source(const std::filesystem::path& png, const Index& index) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(png, ignored)) {
    return;
  }
  const Fingerprint there = FingerprintedSource(std::make_unique<FileSource>(png)).fingerprint();
  const Json sources = index.head.value("sources", Json::array());
  for (const RecordList* list : {&index.rows, &index.skipped}) {
    for (const Record& record : *list) {
      const Fingerprint stored = record.outcome.fingerprint.value_or(Fingerprint());
      const std::filesystem::path path = record.path;
      if ((stored.size == there.size && stored.hash == there.hash) ||
          (path.filename() == png.filename() &&
           id_of(name_from_json(sources.at(record.source)) / path) == id_of(png))) {
        throw would_overwrite_source(png);
      }
    }
  }
}

Tile tile_of(const StoredDataset& dataset, size_t row) {
  const Record record = dataset.store.index.rows[row];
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
  check_is_no_source(png, dataset->store.index);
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
