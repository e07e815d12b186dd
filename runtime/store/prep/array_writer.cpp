#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "runtime/base/files/hash.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/store/formats/index_cache.h"
#include "runtime/store/formats/stored_array.h"
#include "runtime/store/prep/attempt_writer.h"
#include "runtime/store/prep/earlier_output.h"
#include "runtime/store/prep/earlier_work.h"
#include "runtime/store/prep/staging.h"
#include "runtime/store/prep/writer.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

uint64_t bytes_held_by(const std::vector<Attempt>& attempts) {
  uint64_t bytes = 0;
  for (const Attempt& attempt : attempts) {
    const std::optional<struct stat> status = status_of(attempt.rows);
    bytes += status ? status->st_size : 0;
  }
  return bytes;
}

class ArrayWriter final : public Writer {
 public:
  ArrayWriter(const fs::path& array, PrepJob& job, RowCache& cache)
      : path_(array),
        job_(job),
        cache_(cache),
        work_(array, job),
        earlier_(find_earlier_work(array, work_, job, cache)) {}
  ArrayWriter(const ArrayWriter&) = delete;
  ArrayWriter& operator=(const ArrayWriter&) = delete;

  ~ArrayWriter() override {
    // A strict run that fails at once is a check, and its moment of work is not worth a folder.
    const bool was_check = job_.options.strict && age_.seconds() < 1 && !has_dropped_attempts_;
    if (attempt_ && !earlier_.resumed && (!rows_ || rows_->journalled_rows() == 0 || was_check)) {
      attempt_->remove();
    }
  }

  [[nodiscard]] size_t settled() const override { return earlier_.settled; }

  [[nodiscard]] bool was_up_to_date() const override {
    return earlier_.finished != nullptr && has_same_rows(*earlier_.finished, job_.draft_index());
  }

  PrepSummary begin() override {
    PrepSummary staged;
    if (earlier_.finished != nullptr) {
      return staged;
    }
    const size_t done = row_hashes(earlier_.settled).size();
    const size_t to_do = job_.outcomes.size() - earlier_.settled;
    const Recipe& recipe = job_.options.recipe;
    job_.announce(fmt::format("{} {}: {} {}, {}", earlier_.resumed ? "resuming" : "writing",
                              printable(path_.native()), long_name(recipe.dtype),
                              to_string(recipe.shape(static_cast<int64_t>(done + to_do))),
                              readable_bytes((done + to_do) * recipe.row_bytes())));
    work_.check_writable();
    const std::vector<uint32_t> to_stage = entries_to_stage(job_, cache_, earlier_.settled);
    check_free_space(to_do + to_stage.size());
    if (job_.options.dry_run) {
      return staged;
    }
    if (work_.is_ours_alone()) {
      std::ranges::for_each(earlier_.useless, &Attempt::remove);
    }
    if (!to_stage.empty()) {
      auto& [attempt, store] = earlier_.useful.emplace_back(work_.next_attempt(), nullptr);
      staged = stage_entries(to_stage, attempt, path_, job_, cache_, store);
    }
    const Attempt attempt = earlier_.resumed.value_or(work_.next_attempt());
    plan_drops(attempt);
    try {
      attempt_ = attempt;
      rows_ = std::make_unique<AttemptWriter>(attempt, path_, job_, done,
                                              earlier_.resumed ? earlier_.journal_bytes : 0);
    } catch (const Error& error) {
      // The name is another run's.
      attempt_ = error.error_number() == EEXIST ? std::nullopt : attempt_;
      throw;
    }
    is_clone_ =
        !earlier_.resumed && earlier_.untouched != nullptr && rows_->clone(*earlier_.untouched);
    return staged;
  }

  bool reuse(size_t entry, const CachedRow& cached, RowRoom room) override {
    const Store& store = cache_.store_of(cached);
    return (is_clone_ && &store == earlier_.untouched) ||
           (store.read(cached.place, room()) && job_.outcomes[entry].row_hash == hash_of(room()));
  }

  std::string write(size_t entry, size_t number, std::span<const uint8_t> row) override {
    // A cloned row costs nothing if it keeps its number.
    std::vector<uint8_t> moved;
    if (const size_t place = cache_.find(entry).place;
        row.empty() && job_.outcomes[entry].problem.empty() && place != number) {
      moved.resize(job_.options.recipe.row_bytes());
      if (!earlier_.untouched->read(place, moved)) {
        throw Error(ErrorCode::conflict, "was cut off while its rows were being copied")
            .about(path_.native());
      }
    }
    return rows_->write(entry, number, moved.empty() ? row : moved);
  }

  void finish(size_t entry, const std::string& line) override {
    rows_->finish(entry, line);
    while (!drops_.empty() && drops_.back().end <= entry + 1) {
      rows_->sync();
      has_dropped_attempts_ = true;
      drops_.back().attempt.remove();
      cache_.close(*drops_.back().store);
      drops_.pop_back();
    }
  }

  void commit() override {
    const Json output = {
        {"array", array_identity(job_.options.recipe, row_hashes(job_.outcomes.size()))}};
    if (earlier_.finished == nullptr || !is_current(*earlier_.finished, job_.draft_index(output))) {
      publish(output);
    } else if (!times_agree(path_)) {
      make_times_agree(path_);
    }
    if (work_.is_held()) {
      std::ranges::for_each(work_.attempts(), &Attempt::remove);
    }
  }

 private:
  /// An earlier attempt, and the entry from which on none needs it.
  struct Drop {
    size_t end = 0;
    Attempt attempt;
    const Store* store = nullptr;
  };

  void plan_drops(const Attempt& current) {
    for (const auto& [attempt, store] : earlier_.useful) {
      if (store != nullptr && attempt.rows != current.rows && work_.is_ours_alone()) {
        drops_.push_back({0, attempt, store});
      }
    }
    if (drops_.empty()) {
      return;
    }
    cache_.find_all();
    for (size_t entry = earlier_.settled; entry < job_.outcomes.size(); ++entry) {
      const CachedRow& cached = cache_.find(entry);
      for (Drop& drop : drops_) {
        drop.end = cached.as == CachedRow::As::row && &cache_.store_of(cached) == drop.store
                       ? entry + 1
                       : drop.end;
      }
    }
    std::ranges::sort(drops_, std::greater(), &Drop::end);
  }

  /// Of the rows among the first `entries`.
  [[nodiscard]] std::vector<uint64_t> row_hashes(size_t entries) const {
    std::vector<uint64_t> hashes;
    hashes.reserve(entries);
    for (const Outcome& outcome : std::span(job_.outcomes).first(entries)) {
      if (outcome.row_hash) {
        hashes.push_back(*outcome.row_hash);
      }
    }
    return hashes;
  }

  void check_free_space(size_t rows) const {
    // A file's line in the index and in the journal.
    constexpr uint64_t line_bytes = 300;
    const uint64_t needed =
        rows * (job_.options.recipe.row_bytes() + line_bytes) + job_.outcomes.size() * line_bytes;
    const std::optional<uint64_t> free = free_bytes_at(follow_links(path_));
    const uint64_t to_be_freed = bytes_held_by(earlier_.useless);
    if (!free || *free + to_be_freed >= needed) {
      return;
    }
    std::string message =
        fmt::format("cannot write {}, which needs {} more where {} is free",
                    printable(path_.native()), readable_bytes(needed), readable_bytes(*free));
    if (const uint64_t held = bytes_held_by(work_.attempts()); held > 0 && !earlier_.resumed) {
      message += fmt::format(" ({} holds {} of unfinished work)",
                             printable(work_path(path_).native()), readable_bytes(held));
    }
    throw system_failure(message, ENOSPC);
  }

  void publish(const Json& output) {
    work_.check_writable();
    AtomicFile index(pending_path(index_path(path_)));
    const IndexDraft draft = job_.draft_index(output);
    const uint64_t hash = write_index(index, draft);
    if (rows_) {
      rows_->commit();
    }
    publish_array(path_, attempt_ ? std::optional(attempt_->rows) : std::nullopt, index);
    write_index_cache(index_path(path_), hash, draft);
    if (std::error_code ignored; job_.options.overwrite) {
      fs::remove(applied_list_path(path_), ignored);
    }
  }

  fs::path path_;
  PrepJob& job_;
  RowCache& cache_;
  Stopwatch age_;
  WorkFolder work_;
  EarlierWork earlier_;
  std::optional<Attempt> attempt_;
  std::unique_ptr<AttemptWriter> rows_;
  bool is_clone_ = false;

  /// The next one last.
  std::vector<Drop> drops_;
  bool has_dropped_attempts_ = false;
};

}  // namespace

void check_array_name(const fs::path& array, const PrepJob& job) {
  for (const fs::path& output : {array, index_path(array)}) {
    check_regular_or_absent(output);
    const std::optional<FileId> id = id_of(output);
    if (id && std::ranges::count(job.listing.entries, *id, &Entry::id) > 0) {
      throw would_overwrite_source(output);
    }
  }
  if (!job.options.overwrite && is_there(index_path(array)) &&
      is_foreign_json(index_path(array), id_of(array).has_value())) {
    throw not_ours(index_path(array));
  }
  if (const fs::path target = follow_links(array);
      target != array && id_of(index_path(target)) &&
      id_of(index_path(target)) != id_of(index_path(array))) {
    throw Error(ErrorCode::conflict,
                "is a link to a dataset whose own index would go stale; write to " +
                    printable(target.native()))
        .about(array.native());
  }
}

std::unique_ptr<Writer> make_array_writer(const fs::path& array, PrepJob& job, RowCache& cache) {
  if (!job.options.dry_run) {
    make_folders(folder_of(array));
  }
  // Finding out after the last image would be late.
  if (const fs::path longest = pending_path(index_path(array));
      !status_of(longest) && errno != ENOENT) {
    throw file_failure("write", longest, errno);
  }
  return std::make_unique<ArrayWriter>(array, job, cache);
}

}  // namespace calotype
