#pragma once

#include <filesystem>

#include "runtime/store/formats/index.h"

// A long index takes seconds to parse, so an array's index has a binary copy beside it. The copy
// holds the hash of the index, and is passed over when that differs. docs/reference/formats.md
// describes it.
namespace calotype {

inline constexpr uint64_t index_cache_version = 1;

/// "a.index.json" has "a.index.cache".
std::filesystem::path cache_path(const std::filesystem::path& index);

/// Parses `file`, which is the index at `path`, unless its cache is good. With `may_write` it then
/// rebuilds the cache. Errors leave the file's name to the caller.
Index read_cached_index(const std::filesystem::path& path, ByteSource& file, bool may_write);

/// For the index with that hash. A short index gets no cache, and a failure is no error.
void write_index_cache(const std::filesystem::path& index, uint64_t hash, const IndexDraft& draft);

}  // namespace calotype
