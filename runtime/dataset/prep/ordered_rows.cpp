#include "runtime/dataset/prep/ordered_rows.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/array_files/npy_file.h"
#include "runtime/core/stopwatch.h"
#include "runtime/dataset/store/journal.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// How far the other threads may run ahead of one slow image.
constexpr size_t most_held_bytes = 32 << 20;
constexpr size_t most_held_rows = 1024;
constexpr uint64_t sync_bytes = 8 << 20;

/// Cuts off whatever follows the first `size` bytes. Without locks, two runs may choose one name
/// for a new attempt, and the second must fail.
Descriptor open_to_continue(const fs::path& path, size_t size, bool is_new, const fs::path& array) {
  Descriptor file(open(path.c_str(),
                       (is_new ? O_CREAT | O_EXCL : 0) | O_WRONLY | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    throw file_failure("write", array, errno);
  }
  return file;
}

}  // namespace

OrderedRows::OrderedRows(const Attempt& attempt, const Start& start, const fs::path& array,
                         const PrepJob& job)
    : job_(job),
      array_(array),
      rows_path_(attempt.rows),
      row_bytes_(job.options.recipe.row_bytes()),
      window_(std::clamp<size_t>(most_held_bytes / row_bytes_, 1, most_held_rows)),
      next_entry_(start.entry),
      rows_(start.row),
      next_line_(start.entry),
      journalled_rows_(start.row),
      journal_bytes_(start.journal_bytes) {
  journal_ = open_to_continue(attempt.journal, journal_bytes_, journal_bytes_ == 0, array);
  rows_file_ = open_to_continue(attempt.rows, npy_header_size + rows_ * row_bytes_,
                                journal_bytes_ == 0, array);
  // A private array's rows stay private, but a read-only one's must be open to a later run.
  inherit_permissions(rows_file_, array, S_IRUSR | S_IWUSR);
  if (journal_bytes_ == 0) {
    append_to_journal(first_journal_line(job.rules()));
  }
}

bool OrderedRows::clone(const Store& store) {
  cloned_ =
      store.data_offset == npy_header_size && clone_file(store.file, rows_file_) ? &store : nullptr;
  return cloned_ != nullptr;
}

double OrderedRows::add(size_t entry, std::span<const uint8_t> pixels) {
  return place(entry, pixels, std::nullopt);
}

void OrderedRows::add_cloned(size_t entry, size_t row) {
  place(entry, {}, row);
}

void OrderedRows::sync() {
  sync_file(rows_file_, array_);
  sync_file(journal_, array_);
}

double OrderedRows::place(size_t entry, std::span<const uint8_t> pixels,
                          std::optional<size_t> cloned_row) {
  const Stopwatch watch;
  std::unique_lock lock(mutex_);
  advanced_.wait(lock, [&] { return entry <= next_entry_ + window_ || abandoned_; });
  const double waited = watch.seconds();
  if (entry == next_entry_) {
    write_next(lock, pixels, cloned_row);
  } else if (!abandoned_) {
    Pixels copy;
    if (!spares_.empty()) {
      copy = std::move(spares_.back());
      spares_.pop_back();
    }
    lock.unlock();
    copy.assign(pixels.begin(), pixels.end());
    lock.lock();
    held_.emplace(entry, Held{std::move(copy), cloned_row});
  }
  while (const auto next = held_.extract(next_entry_)) {
    write_next(lock, next.mapped().pixels, next.mapped().cloned_row);
    spares_.push_back(std::move(next.mapped().pixels));
  }
  return waited;
}

void OrderedRows::abandon() {
  const std::scoped_lock lock(mutex_);
  abandoned_ = true;
  advanced_.notify_all();
}

/// Takes the row's number under the lock, and writes without it.
void OrderedRows::write_next(std::unique_lock<std::mutex>& lock, std::span<const uint8_t> pixels,
                             std::optional<size_t> cloned_row) {
  const size_t entry = next_entry_++;
  const bool has_moved = cloned_row && *cloned_row != rows_;
  const uint64_t offset = npy_header_size + rows_ * row_bytes_;
  rows_ += pixels.empty() && !cloned_row ? 0 : 1;
  advanced_.notify_all();
  lock.unlock();
  Pixels moved(has_moved ? row_bytes_ : 0);
  if (has_moved && !cloned_->read(*cloned_row, moved)) {
    throw Error(ErrorCode::conflict, "was cut off while its rows were being copied")
        .about(array_.native());
  }
  pixels = has_moved ? moved : pixels;
  write_at(rows_file_, offset, pixels, array_);
  std::string line = journal_line(job_.record_of(entry));
  lock.lock();
  if ((offset + pixels.size()) / sync_bytes > offset / sync_bytes) {
    sync_in_background();
  }
  held_lines_.emplace(entry, std::move(line));
  while (const auto next = held_lines_.extract(next_line_)) {
    append_to_journal(next.mapped());
    journalled_rows_ += job_.outcomes[next_line_++].problem.empty() ? 1 : 0;
  }
}

/// Starting the write-back alone would leave the rows in the disk's own cache, and the whole wait
/// for the end.
void OrderedRows::sync_in_background() {
  if (syncing_.valid()) {
    if (syncing_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) {
      return;
    }
    // The system reports a failed write only once.
    syncing_.get();
  }
  syncing_ = std::async([this] { sync_file(rows_file_, array_); });
}

void OrderedRows::append_to_journal(const std::string& text) {
  try {
    write_at(journal_, journal_bytes_, bytes_of(text), array_);
  } catch (const Error&) {
    // Half a line would look like damage.
    [[maybe_unused]] const int ignored =
        ftruncate(journal_.get(), static_cast<off_t>(journal_bytes_));
    throw;
  }
  journal_bytes_ += text.size();
}

void OrderedRows::finish() {
  const Recipe& recipe = job_.options.recipe;
  const std::string header =
      make_npy_header(recipe.dtype, recipe.shape(static_cast<int64_t>(rows_)), false);
  write_at(rows_file_, 0, bytes_of(header), array_);
  if (cloned_ != nullptr &&
      ftruncate(rows_file_.get(), static_cast<off_t>(npy_header_size + rows_ * row_bytes_)) != 0) {
    throw file_failure("write", array_, errno);
  }
  if (syncing_.valid()) {
    syncing_.get();
  }
  sync_file(rows_file_, array_);
  inherit_permissions(rows_file_, array_);
  // With the folder gone, so is the lock, and the name may be another run's by now.
  if (const std::optional<FileId> ours = id_of(rows_file_); !ours || id_of(rows_path_) != ours) {
    throw Error(ErrorCode::conflict, "was removed while it was being written")
        .about(rows_path_.native());
  }
}

}  // namespace calotype
