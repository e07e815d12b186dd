#pragma once

#include <filesystem>
#include <optional>

#include "runtime/base/files/atomic_file.h"
#include "runtime/base/function_ref.h"

// An array and its index are two files, and two files cannot be renamed at once. The new index
// first takes a pending name, then the array takes its own, then the index. After a crash between
// those steps, the array's hash tells which index is its own. A reader takes no lock unless it
// meets a pending index.
//
// Both get one modification time. While they keep it, nobody has written to either.
namespace calotype {

/// "a/b.npy" has "a/b.index.json".
std::filesystem::path index_path(const std::filesystem::path& array);

/// "a/b.npy" has "a/b.npy.partial", for its locks and its unfinished rows.
std::filesystem::path work_path(const std::filesystem::path& array);

/// Replaces the pair at `path`. `pending_index` must be headed for the index's pending path.
/// `rows` is the new array, on the disk by now; without one, only the index is replaced.
void publish_array(const std::filesystem::path& path,
                   const std::optional<std::filesystem::path>& rows, AtomicFile& pending_index);

/// Waits for a swap that is under way, and finishes or undoes one that a crash left half done.
/// Returns the array's index, which is still the pending one if nothing may be written.
std::filesystem::path settle_swap(
    const std::filesystem::path& array, bool may_write,
    FunctionRef<bool(const std::filesystem::path& index)> belongs_to_array);

bool times_agree(const std::filesystem::path& array);

/// These two do nothing if the files may not be written.
void make_times_differ(const std::filesystem::path& array);
void make_times_agree(const std::filesystem::path& array);

}  // namespace calotype
