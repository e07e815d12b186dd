#pragma once

#include <atomic>
#include <vector>

#include "runtime/compute/tensor/mapped_file.h"
#include "runtime/store/formats/stored_array.h"

// Notices that an open array is cut off or written to.
namespace calotype {

/// Any thread may use it. Its errors are ArchiveErrors, which no loader takes for one bad image.
class ArrayWatch {
 public:
  /// It takes the dataset's descriptor, or closes it and goes by the path.
  ArrayWatch(StoredDataset& stored, MappedFile file, bool keeps_descriptor);

  /// Before reading. Returns whether the file has been written to or touched since it was opened.
  bool check_whole() const;  // NOLINT(modernize-use-nodiscard): it is also called to throw

  /// Runs `work`, which reads rows on this thread.
  void guard(FunctionRef<void()> work) const;

  /// After reading a touched file: throws unless the row is still the one that the index gave.
  void check_row(size_t row) const;

 private:
  [[nodiscard]] std::optional<struct stat> status() const;
  [[noreturn]] void fail(std::string_view what) const;

  MappedFile file_;
  Descriptor descriptor_;
  struct stat opened_ = {};
  uint64_t data_offset_;
  size_t row_bytes_;
  uint64_t end_;
  /// A copy, since the index's mapped cache may be overwritten along with the array.
  std::vector<uint64_t> hashes_;
  mutable std::atomic<bool> has_lost_pages_ = false;
};

}  // namespace calotype
