#include "runtime/store/prep/staging.h"

#include <algorithm>

#include "runtime/base/files/hash.h"
#include "runtime/base/interruption.h"
#include "runtime/store/prep/attempt_writer.h"
#include "runtime/store/prep/earlier_work.h"

namespace calotype {

std::vector<uint32_t> entries_to_stage(const PrepJob& job, RowCache& cache, size_t settled) {
  std::vector<uint32_t> entries = job.listing.stream_order();
  std::vector<uint8_t> row;
  std::erase_if(entries, [&](uint32_t entry) {
    if (entry < settled || !job.listing.entries[entry].is_streamed()) {
      return true;
    }
    // Finding a stored row damaged later would mean going back in the stream.
    if (const CachedRow cached = cache.find(entry); cached.as == CachedRow::As::row) {
      row.resize(job.options.recipe.row_bytes());
      if (!cache.store_of(cached).read(cached.place, row) ||
          job.outcomes[entry].row_hash != hash_of(row)) {
        cache.forget(entry);
      }
    }
    stop_if_interrupted();
    return cache.find(entry).as != CachedRow::As::nothing;
  });
  return std::ranges::is_sorted(entries) ? std::vector<uint32_t>() : entries;
}

PrepSummary stage_entries(std::span<const uint32_t> entries, const Attempt& attempt,
                          const std::filesystem::path& array, PrepJob& job, RowCache& cache,
                          const Store*& store) {
  // The run that follows reports the files, in their own order.
  PrepOptions options = job.options;
  options.on_skip = {};
  options.on_warning = [](const std::string& /*warning*/) {};
  PrepJob staging{options};
  staging.listing.sources = job.listing.sources;
  for (const uint32_t entry : entries) {
    staging.listing.entries.push_back(job.listing.entries[entry]);
  }
  staging.outcomes.resize(entries.size());
  PrepSummary summary;
  {
    RowCache nothing(staging);
    AttemptWriter writer(attempt, array, staging);
    make_rows(staging, nothing, writer, summary);
  }
  std::optional<Store> made = rows_of_attempt(attempt, job);
  const size_t rows = made ? made->index.rows.size() : 0;
  if (rows != summary.rows) {
    throw Error(ErrorCode::conflict, "was removed while it was being written")
        .about(attempt.journal.native());
  }
  store = made ? &cache.add(std::move(*made)) : nullptr;
  for (size_t k = 0, row = 0; k < entries.size(); ++k) {
    staging.outcomes[k].problem.empty() ? cache.set(entries[k], *store, row++)
                                        : cache.set_skipped(entries[k], staging.outcomes[k]);
  }
  return {.skipped = {},
          .classes = {},
          .schedule = summary.schedule,
          .times = summary.times,
          .reason = summary.reason,
          .decoded = summary.decoded,
          .decoders = summary.decoders};
}

}  // namespace calotype
