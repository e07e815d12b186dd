#include "runtime/dataset/prep/array_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/dataset/prep/array_plan.h"
#include "runtime/dataset/prep/earlier_output.h"
#include "runtime/dataset/prep/ordered_rows.h"
#include "runtime/dataset/prep/staging.h"
#include "runtime/dataset/store/index_cache.h"
#include "runtime/dataset/store/stored_array.h"
#include "runtime/io/hash.h"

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
        plan_(plan_array(array, work_, job, cache)) {}
  ArrayWriter(const ArrayWriter&) = delete;
  ArrayWriter& operator=(const ArrayWriter&) = delete;

  ~ArrayWriter() override {
    // A strict run that fails at once is a check, and its moment of work is not worth a folder.
    const bool was_check = job_.options.strict && age_.seconds() < 1 && !has_dropped_attempts_;
    if (attempt_ && !plan_.resumed && (!rows_ || rows_->journalled_rows() == 0 || was_check)) {
      attempt_->remove();
    }
  }

  [[nodiscard]] size_t settled() const override { return plan_.settled; }
  [[nodiscard]] bool keeps_order() const override { return true; }
  [[nodiscard]] PrepSummary early_work() const override { return staged_; }

  [[nodiscard]] bool was_up_to_date() const override {
    return plan_.finished != nullptr && has_same_rows(*plan_.finished, job_.draft_index());
  }

  void begin() override {
    if (plan_.finished != nullptr) {
      return;
    }
    const size_t done = row_hashes(plan_.settled).size();
    const size_t to_do = job_.outcomes.size() - plan_.settled;
    const Recipe& recipe = job_.options.recipe;
    job_.announce(fmt::format("{} {}: {} {}, {}", plan_.resumed ? "resuming" : "writing",
                              printable(path_.native()), long_name(recipe.dtype),
                              to_string(recipe.shape(static_cast<int64_t>(done + to_do))),
                              readable_bytes((done + to_do) * recipe.row_bytes())));
    work_.check_writable();
    const std::vector<uint32_t> to_stage = entries_to_stage(job_, cache_, plan_.settled);
    check_free_space(to_do + to_stage.size());
    if (job_.options.dry_run) {
      return;
    }
    if (work_.is_ours_alone()) {
      std::ranges::for_each(plan_.useless, &Attempt::remove);
    }
    if (!to_stage.empty()) {
      auto& [attempt, store] = plan_.useful.emplace_back(work_.next_attempt(), nullptr);
      staged_ = stage_entries(to_stage, attempt, path_, job_, cache_, store);
    }
    const Attempt attempt = plan_.resumed.value_or(work_.next_attempt());
    plan_drops(attempt);
    const OrderedRows::Start start{plan_.settled, done, plan_.resumed ? plan_.journal_bytes : 0};
    try {
      attempt_ = attempt;
      rows_ = std::make_unique<OrderedRows>(attempt, start, path_, job_);
    } catch (const Error& error) {
      // The name is another run's.
      attempt_ = error.error_number() == EEXIST ? std::nullopt : attempt_;
      throw;
    }
    is_clone_ = !plan_.resumed && plan_.untouched != nullptr && rows_->clone(*plan_.untouched);
  }

  double add(size_t entry, std::span<const uint8_t> row) override {
    job_.outcomes[entry].row_hash = hash_of(row);
    const double waited = rows_->add(entry, row);
    drop_copied_attempts();
    return waited;
  }

  bool reuse(size_t entry, const CachedRow& cached, std::vector<uint8_t>& scratch) override {
    const Store& store = cache_.store_of(cached);
    if (is_clone_ && &store == plan_.untouched) {
      rows_->add_cloned(entry, cached.place);
    } else {
      scratch.resize(job_.options.recipe.row_bytes());
      if (!store.read(cached.place, scratch) || job_.outcomes[entry].row_hash != hash_of(scratch)) {
        return false;
      }
      rows_->add(entry, scratch);
    }
    drop_copied_attempts();
    return true;
  }

  void skip(size_t entry) override { rows_->add(entry, {}); }
  void abandon() override { rows_->abandon(); }

  void commit() override {
    const Json output = {
        {"array", array_identity(job_.options.recipe, row_hashes(job_.outcomes.size()))}};
    if (plan_.finished == nullptr || !is_current(*plan_.finished, job_.draft_index(output))) {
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
    for (const auto& [attempt, store] : plan_.useful) {
      if (store != nullptr && attempt.rows != current.rows && work_.is_ours_alone()) {
        drops_.push_back({0, attempt, store});
      }
    }
    if (drops_.empty()) {
      return;
    }
    cache_.find_all();
    for (size_t entry = plan_.settled; entry < job_.outcomes.size(); ++entry) {
      const CachedRow& cached = cache_.find(entry);
      for (Drop& drop : drops_) {
        drop.end = cached.as == CachedRow::As::row && &cache_.store_of(cached) == drop.store
                       ? entry + 1
                       : drop.end;
      }
    }
    std::ranges::sort(drops_, std::greater(), &Drop::end);
    next_drop_ = drops_.back().end;
  }

  void drop_copied_attempts() {
    if (rows_->journalled_entries() < next_drop_) {
      return;
    }
    const std::scoped_lock lock(drops_mutex_);
    while (!drops_.empty() && drops_.back().end <= rows_->journalled_entries()) {
      rows_->sync();
      has_dropped_attempts_ = true;
      drops_.back().attempt.remove();
      cache_.close(*drops_.back().store);
      drops_.pop_back();
    }
    next_drop_ = drops_.empty() ? SIZE_MAX : drops_.back().end;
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
    const uint64_t to_be_freed = bytes_held_by(plan_.useless);
    if (!free || *free + to_be_freed >= needed) {
      return;
    }
    std::string message =
        fmt::format("cannot write {}, which needs {} more where {} is free",
                    printable(path_.native()), readable_bytes(needed), readable_bytes(*free));
    if (const uint64_t held = bytes_held_by(work_.attempts()); held > 0 && !plan_.resumed) {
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
      rows_->finish();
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
  ArrayPlan plan_;
  std::optional<Attempt> attempt_;
  std::unique_ptr<OrderedRows> rows_;
  bool is_clone_ = false;
  PrepSummary staged_;

  std::mutex drops_mutex_;
  /// The next one last.
  std::vector<Drop> drops_;
  std::atomic<size_t> next_drop_ = SIZE_MAX;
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
    throw in_the_way(index_path(array), "would be overwritten, and Calotype did not write it");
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
