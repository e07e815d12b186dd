#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/store/formats/store.h"
#include "runtime/store/prep/prep_job.h"

// Finds the rows that earlier runs made, so that a file is not decoded again.
namespace calotype {

/// What earlier runs know of a file.
struct CachedRow {
  enum class As : uint8_t { not_asked, nothing, skipped, row };

  As as = As::not_asked;
  /// The store's number in the cache.
  uint16_t store = 0;
  /// Its place among the store's rows, or its skipped files.
  uint32_t place = 0;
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

  [[nodiscard]] const Store& store_of(const CachedRow& cached) const {
    return stores_[cached.store];
  }

  /// Frees the disk's room for a store that no entry needs any more.
  void close(const Store& store);

  /// Fills in the entry's outcome, if it is known. Threads may ask about different entries.
  const CachedRow& find(size_t entry);

  /// Whether find() is likely to find nothing. It reads no image, and any thread may ask.
  [[nodiscard]] bool seems_new(size_t entry);

  /// find() for them all, on the threads.
  void find_all();

  /// For a row that has been made since the entry was asked about.
  void set(size_t entry, const Store& store, size_t row);
  void set_skipped(size_t entry, const Outcome& outcome);

  /// For a stored row that is damaged.
  void forget(size_t entry) { cached_[entry] = {CachedRow::As::nothing}; }

  /// How many entries, from the first, come to just the store's rows, in order. Nothing if they
  /// come to others. Skipped entries after the last row are included.
  std::optional<size_t> entries_making(const Store& store);

 private:
  /// Sorted by their keys. Of equal keys, the earliest store's comes first.
  using Table = std::vector<std::pair<uint64_t, CachedRow>>;

  [[nodiscard]] uint16_t number_of(const Store& store) const;
  [[nodiscard]] const RecordList& list_of(const CachedRow& cached) const;
  [[nodiscard]] bool still_holds(const CachedRow& cached, const Outcome& outcome) const;
  void match_in_order(uint16_t store);
  void make_tables();
  CachedRow look_up(size_t entry);
  CachedRow look_up_by_content(size_t entry);

  PrepJob& job_;
  std::vector<CachedRow> cached_;
  std::deque<Store> stores_;
  /// For each store, whether its skipped files would be skipped again.
  std::vector<bool> skips_hold_;

  /// The tables are made when a file is not in its old place, so an unchanged rerun needs none.
  std::mutex tables_mutex_;
  std::atomic<size_t> stores_in_tables_ = 0;
  Table by_stamp_;
  Table by_content_;
  std::vector<uint64_t> sizes_;
};

}  // namespace calotype
