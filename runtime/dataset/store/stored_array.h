#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "runtime/dataset/store/store.h"

// An array and its index are two files, and two files cannot be renamed at once. The new index
// first takes a pending name, then the array takes its own, then the index. After a crash between
// those steps, the array's hash tells which index is its own.
//
// Both get one modification time. While they keep it, nobody has written to either.
namespace calotype {

/// "a/b.npy" has "a/b.index.json".
std::filesystem::path index_path(const std::filesystem::path& array);

/// What an index records to identify its array.
Json array_identity(const Recipe& recipe, std::span<const uint64_t> row_hashes);

/// Replaces the pair at `path`. `pending_index` must be headed for the index's pending path.
/// `rows` is the new array, on the disk by now; without one, only the index is replaced.
void publish_array(const std::filesystem::path& path,
                   const std::optional<std::filesystem::path>& rows, AtomicFile& pending_index);

/// Finishes or undoes a swap that a crash left half done.
void settle_swap(const std::filesystem::path& array);

/// Nothing for a plain .npy. Refuses an index that does not give the array's shape and type.
std::optional<Store> open_stored_array(const std::filesystem::path& array);

/// A finished array, for reading.
struct StoredDataset {
  std::filesystem::path path;
  Store store;
  Recipe recipe;
  /// Every row's label is among them.
  std::vector<std::string> classes;
};

/// Settles a swap first. Nothing for a plain .npy.
std::optional<StoredDataset> open_dataset(const std::filesystem::path& array);

bool times_agree(const std::filesystem::path& array);
/// If the files may be written.
void make_times_agree(const std::filesystem::path& array);

}  // namespace calotype
