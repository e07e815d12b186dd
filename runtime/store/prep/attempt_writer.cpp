#include "runtime/store/prep/attempt_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/kernels/array_files/npy_file.h"
#include "runtime/store/formats/journal.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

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

AttemptWriter::AttemptWriter(const Attempt& attempt, const fs::path& array, PrepJob& job,
                             size_t rows, size_t journal_bytes)
    : job_(job),
      array_(array),
      rows_path_(attempt.rows),
      row_bytes_(job.options.recipe.row_bytes()),
      first_row_(rows),
      rows_(rows),
      journal_bytes_(journal_bytes) {
  journal_ = open_to_continue(attempt.journal, journal_bytes_, journal_bytes_ == 0, array);
  rows_file_ = open_to_continue(attempt.rows, npy_header_size + rows_ * row_bytes_,
                                journal_bytes_ == 0, array);
  // A private array's rows stay private, but a read-only one's must be open to a later run.
  inherit_permissions(rows_file_, array, S_IRUSR | S_IWUSR);
  if (journal_bytes_ == 0) {
    append_to_journal(first_journal_line(job.rules()));
  }
}

bool AttemptWriter::clone(const Store& store) {
  return store.data_offset == npy_header_size && clone_file(store.file, rows_file_);
}

std::string AttemptWriter::write(size_t entry, size_t number, std::span<const uint8_t> row) {
  if (Outcome& outcome = job_.outcomes[entry]; outcome.problem.empty() && !row.empty()) {
    outcome.row_hash = outcome.row_hash ? outcome.row_hash : hash_of(row);
    write_at(rows_file_, npy_header_size + (first_row_ + number) * row_bytes_, row, array_);
  }
  return journal_line(job_.record_of(entry));
}

void AttemptWriter::finish(size_t entry, const std::string& line) {
  append_to_journal(line);
  const uint64_t before = rows_ * row_bytes_;
  rows_ += job_.outcomes[entry].problem.empty() ? 1 : 0;
  if (rows_ * row_bytes_ / sync_bytes > before / sync_bytes) {
    sync_in_background();
  }
}

void AttemptWriter::sync() {
  sync_file(rows_file_, array_);
  sync_file(journal_, array_);
}

/// Starting the write-back alone would leave the rows in the disk's own cache, and the whole wait
/// for the end.
void AttemptWriter::sync_in_background() {
  if (syncing_.valid()) {
    if (syncing_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) {
      return;
    }
    // The system reports a failed write only once.
    syncing_.get();
  }
  syncing_ = std::async([this] { sync_file(rows_file_, array_); });
}

void AttemptWriter::append_to_journal(const std::string& text) {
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

void AttemptWriter::commit() {
  const Recipe& recipe = job_.options.recipe;
  const std::string header =
      make_npy_header(recipe.dtype, recipe.shape(static_cast<int64_t>(rows_)), false);
  write_at(rows_file_, 0, bytes_of(header), array_);
  // A clone may be longer.
  if (const uint64_t size = npy_header_size + rows_ * row_bytes_;
      size_of_file(rows_file_) > size &&
      ftruncate(rows_file_.get(), static_cast<off_t>(size)) != 0) {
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
