#pragma once

#include <filesystem>

#include "runtime/store/prep/row_cache.h"
#include "runtime/store/prep/work_folder.h"

// A compressed tar gives its members in its own order, and an array wants them sorted. So their
// rows go into an attempt first, from which the array then copies them.
namespace calotype {

/// The entries that need that, in the order in which to read them. Empty if the orders agree.
std::vector<uint32_t> entries_to_stage(const PrepJob& job, RowCache& cache, size_t settled);

/// Makes their rows in `attempt`, and tells the cache. Returns what that took, and sets `store`
/// unless there is no row.
PrepSummary stage_entries(std::span<const uint32_t> entries, const Attempt& attempt,
                          const std::filesystem::path& array, PrepJob& job, RowCache& cache,
                          const Store*& store);

}  // namespace calotype
