#include "runtime/store/prep/earlier_work.h"

#include <fmt/core.h>

#include "runtime/base/files/failures.h"
#include "runtime/base/text.h"
#include "runtime/store/formats/journal.h"
#include "runtime/store/formats/stored_array.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Reads them all.
bool rows_are_whole(const Store& store, const fs::path& path, const PrepJob& job) {
  const size_t changed = store.changed_rows(job.options.recipe.row_bytes());
  if (changed > 0) {
    job.warn(fmt::format("{}: {} changed or damaged since it was written; rebuilding those",
                         printable(path.native()), counted(changed, "row")));
  }
  return changed == 0;
}

/// Rebuilding would hide a failure of the system, and waste the earlier work.
void rethrow_unless_damage(const Error& error) {
  if (!is_fault_of_image(error)) {
    throw;
  }
}

std::optional<Store> usable_output(const fs::path& array, const WorkFolder& work,
                                   const PrepJob& job) {
  const std::string shown = printable(array.native());
  if (!is_there(array)) {
    settled_index(array, work.is_held());
    return std::nullopt;
  }
  try {
    std::optional<Store> store = open_stored_array(array, work.is_held());
    if (!store) {
      job.note(fmt::format("rebuilding {}: it has no index", shown));
      return std::nullopt;
    }
    if (const RecordList& rows = store->index.rows;
        !store->index.is_untouched || (!rows.empty() && !rows.outcome(0).row_hash)) {
      throw Error(ErrorCode::bad_data, "damaged or edited index").about(index_path(array).native());
    }
    if (const std::string reason = why_unusable(store->index.head, job); !reason.empty()) {
      job.note(fmt::format("rebuilding {}: {}", shown, reason));
      return std::nullopt;
    }
    return store;
  } catch (const Error& error) {
    rethrow_unless_damage(error);
    job.warn(fmt::format("{}; rebuilding {}", error.what(), shown));
    return std::nullopt;
  }
}

struct Unfinished {
  Store store;
  size_t journal_bytes = 0;
};

std::optional<Unfinished> usable_attempt(const Attempt& attempt, const PrepJob& job) {
  // A run was stopped as it began, or as it ended.
  if (!is_there(attempt.journal) || !is_there(attempt.rows)) {
    return std::nullopt;
  }
  const std::string shown = printable(attempt.journal.native());
  try {
    FileSource text(attempt.journal);
    Journal journal = parse_journal(text);
    if (journal.good_bytes < text.size()) {
      job.warn(fmt::format("{}: damaged journal; rebuilding all but its first {}", shown,
                           counted(journal.index.rows.size(), "row")));
    }
    if (journal.index.rows.empty()) {
      return std::nullopt;
    }
    if (const std::string reason = why_unusable(journal.index.head, job); !reason.empty()) {
      job.note("not resuming the unfinished run: " + reason);
      return std::nullopt;
    }
    return Unfinished{{std::move(journal.index), changed_ns(text.file().status),
                       open_regular_file(attempt.rows).descriptor},
                      journal.good_bytes};
  } catch (const Error& error) {
    rethrow_unless_damage(error);
    job.warn(fmt::format("not resuming from {}: {}", shown, error.what()));
    return std::nullopt;
  }
}

}  // namespace

std::optional<Store> rows_of_attempt(const Attempt& attempt, const PrepJob& job) {
  std::optional<Unfinished> unfinished = usable_attempt(attempt, job);
  return unfinished ? std::optional(std::move(unfinished->store)) : std::nullopt;
}

EarlierWork find_earlier_work(const fs::path& array, const WorkFolder& work, const PrepJob& job,
                              RowCache& cache) {
  EarlierWork found;
  const Store* latest = nullptr;
  Attempt candidate;
  for (const Attempt& attempt : work.attempts()) {
    std::optional<Unfinished> unfinished = usable_attempt(attempt, job);
    if (!unfinished) {
      found.useless.push_back(attempt);
      continue;
    }
    const Store& store = cache.add(std::move(unfinished->store));
    found.useful.emplace_back(attempt, &store);
    if (latest == nullptr) {
      latest = &store;
      candidate = attempt;
      found.journal_bytes = unfinished->journal_bytes;
    }
  }

  if (std::optional<Store> output = usable_output(array, work, job)) {
    const Store& store = cache.add(std::move(*output));
    found.untouched = times_agree(array) ? &store : nullptr;
    if (cache.entries_making(store) == job.outcomes.size() &&
        (found.untouched != nullptr || rows_are_whole(store, array, job))) {
      found.settled = job.outcomes.size();
      found.finished = &store.index;
      return found;
    }
  }
  // After a power cut the journal may be ahead of the rows. If files have
  // come or gone since, the rows are in the wrong places, and a new attempt copies them.
  if (latest != nullptr && (work.is_ours_alone() || job.options.dry_run) &&
      skips_the_same(latest->index.head, job)) {
    const std::optional<size_t> settled = cache.entries_making(*latest);
    if (settled && rows_are_whole(*latest, candidate.rows, job)) {
      found.settled = *settled;
      found.resumed = candidate;
    }
  }
  return found;
}

}  // namespace calotype
