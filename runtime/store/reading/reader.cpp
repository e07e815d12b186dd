#include "runtime/store/reading/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/compute/tensor/slabs.h"
#include "runtime/store/options/recipe_json.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;
using Part = DatasetReader::Part;

/// A thousand shards would use up the descriptors.
constexpr size_t most_open_parts = 16;

Part open_part(const fs::path& array, bool keeps_descriptor) {
  std::optional<StoredDataset> stored = open_dataset(array);
  if (!stored) {
    throw file_failure("open", id_of(array) ? index_path(array) : array, ENOENT);
  }
  const MappedFile file(array, stored->store.file);
  auto watch = std::make_unique<const ArrayWatch>(*stored, file, keeps_descriptor);
  const Recipe& recipe = stored->recipe;
  const Tensor rows = file.tensor(stored->store.data_offset,
                                  recipe.shape(std::ssize(stored->store.index.rows)), recipe.dtype);
  std::vector<int32_t> labels(rows.size(0));
  for (size_t row = 0; row < labels.size(); ++row) {
    labels[row] = stored->store.index.rows.label(row).value_or(-1);
  }
  return {std::move(*stored), file, std::move(watch), rows, std::move(labels)};
}

/// Part 0 of 1 for a whole dataset.
Shard shard_of(const Part& part) {
  const Json shard = part.stored.store.index.head.value("shard", Json::array({0, 1}));
  try {
    return {whole_from_json<int>(shard.at(0)), whole_from_json<int>(shard.at(1))};
  } catch (const Json::exception&) {
    throw damaged_index().about(index_path(part.stored.path).native());
  }
}

[[noreturn]] void refuse_pair(const Part& a, const Part& b, std::string_view problem) {
  detail::refuse(fmt::format("{} and {} {}", printable(a.stored.path.native()),
                             printable(b.stored.path.native()), problem));
}

void check_same_kind(const Part& a, const Part& b) {
  if (const std::string changes = difference_between(a.stored.recipe, b.stored.recipe);
      !changes.empty()) {
    refuse_pair(a, b, "have different recipes: " + changes);
  }
  if (a.stored.classes != b.stored.classes) {
    refuse_pair(a, b, "have different classes");
  }
}

void sort_shards(std::vector<Part>& parts, bool partial) {
  std::ranges::sort(parts, {}, [](const Part& part) { return shard_of(part).part; });
  const auto listing_of = [](const Part& part) {
    return part.stored.store.index.head.value("listing", Json());
  };
  for (size_t k = 1; k < parts.size(); ++k) {
    const Part& before = parts[k - 1];
    if (shard_of(before).parts != shard_of(parts[k]).parts ||
        listing_of(before) != listing_of(parts[k])) {
      refuse_pair(before, parts[k],
                  "are not shards of one run over the same files; prepare them again");
    }
    if (shard_of(before).part == shard_of(parts[k]).part) {
      refuse_pair(before, parts[k], "are the same shard");
    }
  }
  int missing = 0;
  while (missing < std::ssize(parts) && shard_of(parts[missing]).part == missing) {
    ++missing;
  }
  if (const int count = shard_of(parts[0]).parts; !partial && missing < count) {
    throw Error(ErrorCode::not_found, fmt::format("shard {}/{} is missing beside {}", missing,
                                                  count, printable(parts[0].stored.path.native())));
  }
}

}  // namespace

DatasetReader::DatasetReader(std::span<const fs::path> arrays, bool partial) {
  if (arrays.empty()) {
    detail::refuse("a dataset needs at least one array");
  }
  for (const fs::path& array : arrays) {
    parts_.push_back(open_part(array, arrays.size() <= most_open_parts));
    check_same_kind(parts_.front(), parts_.back());
  }
  if (std::ranges::any_of(parts_, [](const Part& part) { return shard_of(part).parts > 1; })) {
    sort_shards(parts_, partial);
  }
  for (size_t k = 1; k < parts_.size(); ++k) {
    parts_[k].first = parts_[k - 1].first + parts_[k - 1].rows.size(0);
  }
}

DatasetReader::Place DatasetReader::locate(int64_t row) const {
  if (row < -size() || row >= size()) {
    throw Error(ErrorCode::out_of_range, fmt::format("index {} is out of range for a dataset of {}",
                                                     row, counted(size(), "row")));
  }
  row += row < 0 ? size() : 0;
  const Part& part = *std::prev(std::ranges::upper_bound(parts_, row, {}, &Part::first));
  return {&part, row - part.first};
}

void DatasetReader::check_whole(std::span<const Place> rows) const {
  std::vector<uint8_t> is_checked(parts_.size());
  for (const auto& [part, row] : rows) {
    if (std::exchange(is_checked[part - parts_.data()], 1) == 0) {
      part->watch->check_whole();
    }
  }
}

void DatasetReader::check_unchanged(std::span<const Place> rows) const {
  std::vector<std::optional<bool>> is_touched(parts_.size());
  for (const auto& [part, row] : rows) {
    std::optional<bool>& touched = is_touched[part - parts_.data()];
    touched = touched ? *touched : part->watch->check_whole();
    if (*touched) {
      part->watch->check_row(row);
    }
  }
}

void DatasetReader::prefetch(std::span<const int64_t> rows) const {
  for (const int64_t row : rows) {
    const auto [part, within] = locate(row);
    part->file.prefetch(bytes_of(part->rows[within]));
  }
}

}  // namespace calotype
