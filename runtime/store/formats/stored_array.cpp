#include "runtime/store/formats/stored_array.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/kernels/array_files/npy_file.h"
#include "runtime/store/formats/index_cache.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

Store open_pair(const fs::path& array, const fs::path& index, bool may_write) {
  Store store;
  NpyHeader header;
  const fs::path* in_hand = &index;
  try {
    FileSource index_file(index);
    store.written_ns = changed_ns(index_file.file().status);
    store.index = read_cached_index(index_path(array), index_file, may_write);
    in_hand = &array;
    header = read_npy_header(array);
    store.file = open_regular_file(array).descriptor;
    store.data_offset = header.data_offset;
    in_hand = &index;
    const Recipe recipe = recipe_in(store.index);
    const Dims shape = recipe.shape(std::ssize(store.index.rows));
    if (!std::ranges::equal(shape, header.shape, std::cmp_equal<int64_t, uint64_t>) ||
        header.fortran_order || header.descr.starts_with('>') ||
        dtype_name(header.descr) != long_name(recipe.dtype)) {
      throw Error(ErrorCode::bad_data, "describes another array");
    }
  } catch (const Error& error) {
    rethrow_about(error, in_hand->native());
  }
  return store;
}

/// Reads the whole array.
bool has_its_identity(const Store& store, const Recipe& recipe) {
  return store.index.head.value("array", Json()) ==
         array_identity(recipe, store.hash_rows(store.index.rows.size(), recipe.row_bytes()));
}

bool belongs_to(const fs::path& index, const fs::path& array) {
  try {
    const Store store = open_pair(array, index, false);
    return has_its_identity(store, recipe_in(store.index));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_data && error.code() != ErrorCode::not_found) {
      throw;
    }
    return false;
  }
}

/// The first row that differs, of some that are spread over the array. Files that were written
/// apart get a closer look, which for a small array is at every row.
std::optional<size_t> changed_sample(const Store& store, size_t row_bytes,
                                     bool were_written_together) {
  const size_t rows = store.index.rows.size();
  // A row that is far from the last one costs a disk at least this much.
  const size_t cost =
      rows * row_bytes <= 16 << 20 ? row_bytes : std::max<size_t>(row_bytes, 64 << 10);
  const size_t count = std::min(rows, were_written_together && rows * row_bytes > 256 << 10
                                          ? 3
                                          : std::max<size_t>((16 << 20) / cost, 3));
  std::vector<uint8_t> bytes(count == 0 ? 0 : row_bytes);
  for (size_t k = 0; k < count; ++k) {
    const size_t row = count == 1 ? 0 : k * (rows - 1) / (count - 1);
    const std::optional<uint64_t> hash = store.index.rows.outcome(row).row_hash;
    if (hash && (!store.read(row, bytes) || *hash != hash_of(bytes))) {
      return row;
    }
  }
  return std::nullopt;
}

void check_rows(const StoredDataset& dataset, RowCheck check) {
  const Store& store = dataset.store;
  const size_t rows = store.index.rows.size();
  const size_t row_bytes = dataset.recipe.row_bytes();
  if (size_of_file(store.file) < store.data_offset + rows * row_bytes) {
    throw Error(ErrorCode::bad_data, "has been cut off").about(dataset.path.native());
  }
  std::string finding;
  if (check == RowCheck::some) {
    const std::optional<size_t> row = changed_sample(store, row_bytes, times_agree(dataset.path));
    finding = row ? fmt::format("row {} differs", *row) : "";
  } else if (const size_t changed = store.changed_rows(row_bytes); changed > 0) {
    finding = fmt::format("{} of {} changed", changed, counted(rows, "row"));
  }
  if (!finding.empty()) {
    // Or prep would trust the array.
    make_times_differ(dataset.path);
    throw Error(ErrorCode::bad_data,
                fmt::format("is not the array that {} describes ({}), so the labels may be wrong",
                            printable(index_path(dataset.path).filename().native()), finding))
        .about(dataset.path.native());
  }
}

}  // namespace

Json array_identity(const Recipe& recipe, std::span<const uint64_t> row_hashes) {
  const Dims shape = recipe.shape(std::ssize(row_hashes));
  return {{"shape", std::vector(shape.begin(), shape.end())},
          {"dtype", long_name(recipe.dtype)},
          {"hash", to_hex(hash_of_words(row_hashes))}};
}

fs::path settled_index(const fs::path& array, bool may_write) {
  return settle_swap(array, may_write,
                     [&](const fs::path& index) { return belongs_to(index, array); });
}

std::optional<Store> open_stored_array(const fs::path& array, bool may_write) {
  // In this order, since a swap ends by renaming the first to the second.
  const auto indexes_now = [&] {
    const std::optional<FileId> pending = id_of(pending_path(index_path(array)));
    const std::optional<struct stat> index = status_of(index_path(array));
    return std::pair(pending, index ? std::optional(stamp_of(*index)) : std::nullopt);
  };
  for (;; stop_if_interrupted()) {
    const auto before = indexes_now();
    std::optional<Store> store;
    try {
      const fs::path index = settled_index(array, may_write);
      store = is_there(index) ? std::optional(open_pair(array, index, may_write)) : std::nullopt;
    } catch (const Error&) {
      if (indexes_now() == before) {
        throw;
      }
      continue;
    }
    if (indexes_now() == before) {
      return store;
    }
  }
}

std::optional<StoredDataset> open_dataset(const fs::path& array, RowCheck check) {
  try {
    std::optional<Store> store = open_stored_array(array, true);
    if (!store) {
      return std::nullopt;
    }
    const Recipe recipe = recipe_in(store->index);
    std::vector<std::string> classes = classes_in(store->index);
    const RecordList& rows = store->index.rows;
    for (size_t row = 0; row < rows.size(); ++row) {
      if (const std::optional<int> label = rows.label(row);
          label && (*label < 0 || *label >= std::ssize(classes))) {
        throw damaged_index().about(index_path(array).native());
      }
    }
    StoredDataset dataset{array, std::move(*store), recipe, std::move(classes)};
    check_rows(dataset, check);
    return dataset;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_data) {
      throw;
    }
    throw Error(error.code(), std::string(error.what()) + "; run `calotype prep` again");
  }
}

}  // namespace calotype
