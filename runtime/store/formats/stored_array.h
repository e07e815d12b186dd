#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "runtime/store/formats/array_swap.h"
#include "runtime/store/formats/store.h"

// Opens an array together with its own index.
namespace calotype {

/// What an index records to identify its array.
Json array_identity(const Recipe& recipe, std::span<const uint64_t> row_hashes);

/// The path of the array's index, once any swap is settled.
std::filesystem::path settled_index(const std::filesystem::path& array, bool may_write = true);

/// Nothing for a plain .npy. Refuses an index that does not give the array's shape and type. With
/// `may_write` it settles a swap, and rebuilds the index's cache.
std::optional<Store> open_stored_array(const std::filesystem::path& array, bool may_write);

/// A finished array, for reading.
struct StoredDataset {
  std::filesystem::path path;
  Store store;
  Recipe recipe;
  /// Every row's label is among them.
  std::vector<std::string> classes;
};

/// How many rows are compared with their hashes in the index.
enum class RowCheck { some, all };

/// Nothing for a plain .npy. Throws ErrorCode::bad_data for rows that are not the index's.
std::optional<StoredDataset> open_dataset(const std::filesystem::path& array,
                                          RowCheck check = RowCheck::some);

}  // namespace calotype
