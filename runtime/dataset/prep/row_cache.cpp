#include "runtime/dataset/prep/row_cache.h"

#include "calotype/core/thread_pool.h"
#include "runtime/io/hash.h"
#include "runtime/options/recipe_json.h"

namespace calotype {
namespace {

/// With the path, since some file systems number their files anew at each mount.
uint64_t stamp_key(const std::string& path, uint64_t stamp) {
  return hash_of(bytes_of(path)) ^ stamp;
}

uint64_t content_key(const Outcome& outcome) {
  const Fingerprint fingerprint = outcome.fingerprint.value_or(Fingerprint());
  return fingerprint.hash ^ fingerprint.size;
}

const Record& record_of(const CachedRow& cached) {
  const Index& index = cached.store->index;
  return (cached.as == CachedRow::As::row ? index.rows : index.skipped)[cached.place];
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
  const Index& index = kept.index;
  for (size_t row = 0; row < index.rows.size(); ++row) {
    const Outcome& outcome = index.rows[row].outcome;
    if (int64_t{outcome.width} * outcome.height <= job_.options.max_pixels) {
      remember({CachedRow::As::row, &kept, row});
    }
  }
  if (skips_the_same(index.head, job_)) {
    for (size_t place = 0; place < index.skipped.size(); ++place) {
      remember({CachedRow::As::skipped, &kept, place});
    }
  }
  return kept;
}

void RowCache::remember(const CachedRow& cached) {
  const Record& record = record_of(cached);
  if (const std::optional<Fingerprint>& fingerprint = record.outcome.fingerprint) {
    by_stamp_.emplace(stamp_key(record.path, fingerprint->stamp), cached);
    by_content_.emplace(content_key(record.outcome), cached);
    sizes_.insert(fingerprint->size);
  }
}

const CachedRow& RowCache::find(size_t entry) {
  if (cached_[entry].as == CachedRow::As::not_asked) {
    cached_[entry] = look_up(entry);
  }
  return cached_[entry];
}

CachedRow RowCache::look_up(size_t entry) {
  const Entry& file = job_.listing.entries[entry];
  if (!file.problem.empty()) {
    job_.outcomes[entry] = {file.problem};
    return {CachedRow::As::skipped};
  }
  if (sizes_.empty()) {
    return {CachedRow::As::nothing};
  }
  // File times move in steps of up to 2 s, so a file that was that fresh may have changed unseen.
  constexpr int64_t coarsest_step_ns = 2'000'000'000;
  const auto found = by_stamp_.find(stamp_key(file.path, file.stamp));
  if (found == by_stamp_.end() ||
      file.changed_ns > found->second.store->written_ns - coarsest_step_ns) {
    return look_up_by_content(entry);
  }
  job_.outcomes[entry] = record_of(found->second).outcome;
  return found->second;
}

CachedRow RowCache::look_up_by_content(size_t entry) {
  const std::filesystem::path path = job_.listing.path_of(job_.listing.entries[entry]);
  Outcome& outcome = job_.outcomes[entry];
  try {
    FingerprintedFile file(path);
    if (!sizes_.contains(file.size())) {
      return {CachedRow::As::nothing};
    }
    const Outcome now{.fingerprint = file.fingerprint()};
    const auto found = by_content_.find(content_key(now));
    if (found == by_content_.end()) {
      return {CachedRow::As::nothing};
    }
    outcome = record_of(found->second).outcome;
    outcome.fingerprint = now.fingerprint;
    if (outcome.problem.empty() && outcome.format == Format::unknown) {
      note_header(outcome, read_image_header(file));
    }
    return found->second;
  } catch (const Error& error) {
    outcome = {error.what()};
    return {CachedRow::As::skipped};
  }
}

std::optional<size_t> RowCache::entries_making(const Store& store) {
  // Looking up may mean reading, so the threads go a little ahead.
  constexpr size_t look_ahead = 256;
  const std::vector<Record>& rows = store.index.rows;
  size_t row = 0;
  size_t entry = 0;
  for (; entry < cached_.size(); ++entry) {
    if (entry % look_ahead == 0) {
      parallel_for(std::min(look_ahead, cached_.size() - entry), threads(),
                   [&](size_t k, int /*slot*/) {
                     job_.stop_if_interrupted();
                     find(entry + k);
                   });
    }
    if (cached_[entry].as == CachedRow::As::skipped) {
      continue;
    }
    if (cached_[entry].as != CachedRow::As::row || row == rows.size() ||
        content_key(job_.outcomes[entry]) != content_key(rows[row].outcome)) {
      break;
    }
    ++row;
  }
  return row == rows.size() ? std::optional(entry) : std::nullopt;
}

}  // namespace calotype
