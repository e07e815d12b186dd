#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "calotype/io/atomic_file.h"
#include "calotype/io/json.h"

// An array and its index are two files, and two files cannot be renamed at once. The new index
// first takes a pending name, then the array takes its own, then the index. After a crash between
// those steps, the array's hash tells which index is its own.
namespace calotype {

/// "a/b.npy" has "a/b.index.json".
std::filesystem::path index_path(const std::filesystem::path& array);

/// What an index records to identify its array.
Json array_identity(std::span<const uint64_t> shape, std::span<const uint64_t> row_hashes);

/// Replaces the pair at `path`. `pending_index` must be headed for the index's pending path.
void publish_array(const std::filesystem::path& path, AtomicFile& array, AtomicFile& pending_index);

/// The array's index without its rows, or nothing for a plain .npy. Settles a half-done swap first,
/// and refuses an index that gives another shape.
std::optional<Json> open_index_of(const std::filesystem::path& array);

}  // namespace calotype
