#include "runtime/store/prep/row_cache.h"

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/interruption.h"
#include "runtime/base/parallel.h"
#include "runtime/store/options/recipe_json.h"

namespace calotype {
namespace {

/// With the path, since some file systems number their files anew at each mount.
uint64_t stamp_key(std::string_view path, uint64_t stamp) {
  return hash_of(bytes_of(path)) ^ stamp;
}

uint64_t content_key(const Outcome& outcome) {
  const Fingerprint fingerprint = outcome.fingerprint.value_or(Fingerprint());
  return fingerprint.hash ^ fingerprint.size;
}

/// File times move in steps of up to 2 s, so a file that was that fresh may have changed unseen.
bool may_have_changed_unseen(const Entry& file, const Store& store) {
  constexpr int64_t coarsest_step_ns = 2'000'000'000;
  return file.changed_ns > store.written_ns - coarsest_step_ns;
}

template <typename Table>
const CachedRow* first_with_key(const Table& table, uint64_t key) {
  const auto found = std::ranges::lower_bound(table, key, {}, &Table::value_type::first);
  return found != table.end() && found->first == key ? &found->second : nullptr;
}

}  // namespace

std::string why_unusable(const Json& head, const PrepJob& job) {
  if (head.value("pixel_version", Json()) != pixel_version) {
    return "it was made by a release that gave other pixels";
  }
  try {
    const std::string changes =
        difference_between(recipe_from_json(head.value("recipe", Json())), job.options.recipe);
    return changes.empty() ? "" : "the recipe has changed (" + changes + ")";
  } catch (const Error& error) {
    return error.what();
  }
}

bool skips_the_same(const Json& head, const PrepJob& job) {
  return head.value("reader_version", Json()) == reader_version &&
         head.value("max_pixels", Json()) == job.options.max_pixels;
}

const Store& RowCache::add(Store store) {
  const Store& kept = stores_.emplace_back(std::move(store));
  skips_hold_.push_back(skips_the_same(kept.index.head, job_));
  match_in_order(stores_.size() - 1);
  return kept;
}

uint16_t RowCache::number_of(const Store& store) const {
  return std::ranges::find(stores_, &store, [](const Store& each) { return &each; }) -
         stores_.begin();
}

void RowCache::close(const Store& store) {
  stores_[number_of(store)].file = Descriptor();
}

void RowCache::set(size_t entry, const Store& store, size_t row) {
  cached_[entry] = {CachedRow::As::row, number_of(store), static_cast<uint32_t>(row)};
  job_.outcomes[entry] = store.index.rows.outcome(row);
}

void RowCache::set_skipped(size_t entry, const Outcome& outcome) {
  cached_[entry] = {CachedRow::As::skipped};
  job_.outcomes[entry] = outcome;
}

const RecordList& RowCache::list_of(const CachedRow& cached) const {
  const Index& index = store_of(cached).index;
  return cached.as == CachedRow::As::row ? index.rows : index.skipped;
}

bool RowCache::still_holds(const CachedRow& cached, const Outcome& outcome) const {
  return outcome.fingerprint &&
         (cached.as == CachedRow::As::row
              ? int64_t{outcome.width} * outcome.height <= job_.options.max_pixels
              : skips_hold_[cached.store]);
}

/// Up to the first file that has come or gone.
void RowCache::match_in_order(uint16_t store) {
  std::array<CachedRow, 2> next = {{{CachedRow::As::row, store}, {CachedRow::As::skipped, store}}};
  for (size_t entry = 0; entry < cached_.size(); ++entry) {
    const Entry& file = job_.listing.entries[entry];
    Record record;
    auto* const match = std::ranges::find_if(next, [&](const CachedRow& each) {
      return each.place < list_of(each).size() &&
             (record = list_of(each)[each.place]).path == file.path;
    });
    if (match == next.end()) {
      return;
    }
    if (cached_[entry].as == CachedRow::As::not_asked && file.problem.empty() &&
        still_holds(*match, record.outcome) &&
        record.outcome.fingerprint.value_or(Fingerprint()).stamp == file.stamp &&
        !may_have_changed_unseen(file, stores_[store])) {
      cached_[entry] = *match;
      job_.outcomes[entry] = std::move(record.outcome);
    }
    ++match->place;
  }
}

/// Stores are added only while no thread looks anything up.
void RowCache::make_tables() {
  if (stores_in_tables_ == stores_.size()) {
    return;
  }
  const std::scoped_lock lock(tables_mutex_);
  if (stores_in_tables_ == stores_.size()) {
    return;
  }
  for (size_t store = stores_in_tables_; store < stores_.size(); ++store) {
    for (const CachedRow::As as : {CachedRow::As::row, CachedRow::As::skipped}) {
      for (CachedRow cached{as, static_cast<uint16_t>(store)};
           cached.place < list_of(cached).size(); ++cached.place) {
        if (const Record record = list_of(cached)[cached.place];
            still_holds(cached, record.outcome)) {
          const Fingerprint fingerprint = record.outcome.fingerprint.value_or(Fingerprint());
          by_stamp_.emplace_back(stamp_key(record.path, fingerprint.stamp), cached);
          by_content_.emplace_back(content_key(record.outcome), cached);
          sizes_.push_back(fingerprint.size);
        }
      }
    }
  }
  for (Table* table : {&by_stamp_, &by_content_}) {
    std::ranges::sort(*table, {}, [](const auto& item) {
      return std::tuple(item.first, item.second.store, item.second.place);
    });
  }
  std::ranges::sort(sizes_);
  stores_in_tables_ = stores_.size();
}

void RowCache::find_all() {
  parallel_for(cached_.size(), threads(), [&](size_t entry, int /*slot*/) {
    stop_if_interrupted();
    find(entry);
  });
}

const CachedRow& RowCache::find(size_t entry) {
  if (cached_[entry].as == CachedRow::As::not_asked) {
    cached_[entry] = look_up(entry);
  }
  return cached_[entry];
}

bool RowCache::seems_new(size_t entry) {
  const Entry& file = job_.listing.entries[entry];
  make_tables();
  return file.problem.empty() &&
         (sizes_.empty() || first_with_key(by_stamp_, stamp_key(file.path, file.stamp)) == nullptr);
}

CachedRow RowCache::look_up(size_t entry) {
  const Entry& file = job_.listing.entries[entry];
  if (!file.problem.empty()) {
    job_.outcomes[entry] = {file.problem};
    return {CachedRow::As::skipped};
  }
  make_tables();
  if (sizes_.empty()) {
    return {CachedRow::As::nothing};
  }
  const CachedRow* found = first_with_key(by_stamp_, stamp_key(file.path, file.stamp));
  if (found == nullptr || may_have_changed_unseen(file, store_of(*found))) {
    return look_up_by_content(entry);
  }
  job_.outcomes[entry] = list_of(*found).outcome(found->place);
  return *found;
}

CachedRow RowCache::look_up_by_content(size_t entry) {
  const Entry& file = job_.listing.entries[entry];
  Outcome& outcome = job_.outcomes[entry];
  try {
    std::optional<FingerprintedSource> source;
    if (!file.is_streamed()) {
      retry_while_scarce([&] { source.emplace(job_.listing.open(file)); });
    }
    if (!std::ranges::binary_search(sizes_, source ? source->size() : file.member.size)) {
      return {CachedRow::As::nothing};
    }
    // The scan has hashed a streamed member already.
    const Outcome now{
        .fingerprint =
            source ? source->fingerprint()
                   : Fingerprint{file.member.size,
                                 modified_ns(job_.listing.sources[file.source].archive->status()),
                                 file.stamp, file.stamp}};
    const CachedRow* found = first_with_key(by_content_, content_key(now));
    if (found == nullptr) {
      return {CachedRow::As::nothing};
    }
    outcome = list_of(*found).outcome(found->place);
    outcome.fingerprint = now.fingerprint;
    return *found;
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      rethrow_about(error, job_.listing.path_of(file).native());
    }
    outcome = {RareText(error.what())};
    return {CachedRow::As::skipped};
  }
}

std::optional<size_t> RowCache::entries_making(const Store& store) {
  // Looking up may mean reading, so the threads go a little ahead.
  constexpr size_t look_ahead = 256;
  const RecordList& rows = store.index.rows;
  size_t row = 0;
  size_t entry = 0;
  for (; entry < cached_.size(); ++entry) {
    if (entry % look_ahead == 0) {
      parallel_for(std::min(look_ahead, cached_.size() - entry), threads(),
                   [&](size_t k, int /*slot*/) {
                     stop_if_interrupted();
                     find(entry + k);
                   });
    }
    if (cached_[entry].as == CachedRow::As::skipped) {
      continue;
    }
    if (cached_[entry].as != CachedRow::As::row || row == rows.size() ||
        content_key(job_.outcomes[entry]) != content_key(rows.outcome(row))) {
      break;
    }
    ++row;
  }
  return row == rows.size() ? std::optional(entry) : std::nullopt;
}

}  // namespace calotype
