#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "runtime/dataset/prep/prep_job.h"
#include "runtime/dataset/store/store.h"

// Finds the rows that earlier runs made, so that a file is not decoded again.
namespace calotype {

/// What earlier runs know of a file.
struct CachedRow {
  enum class As : uint8_t { not_asked, nothing, skipped, row };

  As as = As::not_asked;
  const Store* store = nullptr;
  /// Its place among the store's rows, or its skipped files.
  size_t place = 0;
};

/// Why the job cannot use rows that were made under this head; empty if it can.
std::string why_unusable(const Json& head, const PrepJob& job);

/// Whether a file that was skipped under this head would be skipped again.
bool skips_the_same(const Json& head, const PrepJob& job);

/// Finds a job's files among those of earlier runs. A row depends only on the recipe and the file's
/// bytes, so a file is known by its hash wherever it has moved. An unchanged stamp saves reading
/// it.
class RowCache {
 public:
  explicit RowCache(PrepJob& job) : job_(job), cached_(job.listing.entries.size()) {}

  /// It must be usable. Those added first are preferred.
  const Store& add(Store store);

  /// Fills in the entry's outcome, if it is known. Threads may ask about different entries.
  const CachedRow& find(size_t entry);

  /// How many entries, from the first, come to just the store's rows, in order. Nothing if they
  /// come to others. Skipped entries after the last row are included.
  std::optional<size_t> entries_making(const Store& store);

 private:
  void remember(const CachedRow& cached);
  CachedRow look_up(size_t entry);
  CachedRow look_up_by_content(size_t entry);

  PrepJob& job_;
  std::vector<CachedRow> cached_;
  std::deque<Store> stores_;
  std::unordered_map<uint64_t, CachedRow> by_stamp_;
  std::unordered_map<uint64_t, CachedRow> by_content_;
  std::unordered_set<uint64_t> sizes_;
};

}  // namespace calotype
