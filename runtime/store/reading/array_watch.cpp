#include "runtime/store/reading/array_watch.h"

#include <fmt/core.h>

#include <cerrno>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/files/lost_pages.h"

namespace calotype {

ArrayWatch::ArrayWatch(StoredDataset& stored, MappedFile file, bool keeps_descriptor)
    : file_(std::move(file)),
      descriptor_(std::move(stored.store.file)),
      data_offset_(stored.store.data_offset),
      row_bytes_(stored.recipe.row_bytes()),
      end_(data_offset_ + stored.store.index.rows.size() * row_bytes_) {
  if (fstat(descriptor_.get(), &opened_) != 0) {
    throw file_failure("read", file_.path(), errno);
  }
  if (!keeps_descriptor) {
    descriptor_ = Descriptor();
  }
  has_lost_pages_ = file_.bytes().size() < end_;
  check_whole();
  const RecordList& rows = stored.store.index.rows;
  hashes_.resize(!rows.empty() && rows.outcome(0).row_hash ? rows.size() : 0);
  for (size_t row = 0; row < hashes_.size(); ++row) {
    hashes_[row] = rows.outcome(row).row_hash.value_or(0);
  }
}

/// Nothing if another file has taken the path, which leaves the mapped one as it was.
std::optional<struct stat> ArrayWatch::status() const {
  struct stat now = {};
  const int result =
      descriptor_ ? fstat(descriptor_.get(), &now) : stat(file_.path().c_str(), &now);
  return result == 0 && id_of(now) == id_of(opened_) ? std::optional(now) : std::nullopt;
}

bool ArrayWatch::check_whole() const {
  const struct stat now = status().value_or(opened_);
  if (has_lost_pages_ || std::cmp_less(now.st_size, end_)) {
    fail("has been cut off");
  }
  const bool may_be_written = modified_ns(now) != modified_ns(opened_);
  // The earliest indexes have no hashes of rows.
  if (may_be_written && hashes_.empty()) {
    fail("has been written to since it was opened");
  }
  // A writer may restore that time, but not this one, which links and modes change too.
  const bool is_unexplained = changed_ns(now) != changed_ns(opened_) &&
                              now.st_nlink == opened_.st_nlink && now.st_mode == opened_.st_mode;
  return may_be_written || (is_unexplained && !hashes_.empty());
}

void ArrayWatch::guard(FunctionRef<void()> work) const {
  survive_lost_pages(file_.bytes(), has_lost_pages_, work);
}

void ArrayWatch::check_row(size_t row) const {
  guard([&] {
    if (hash_of(file_.bytes().subspan(data_offset_ + row * row_bytes_, row_bytes_)) !=
        hashes_[row]) {
      fail(fmt::format("has been written to since it was opened (row {} differs)", row));
    }
  });
}

void ArrayWatch::fail(std::string_view what) const {
  throw ArchiveError(file_.path().native(),
                     {ErrorCode::bad_data, fmt::format("{}; run `calotype prep` again", what)});
}

}  // namespace calotype
