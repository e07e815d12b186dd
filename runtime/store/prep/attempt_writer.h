#pragma once

#include <filesystem>
#include <future>
#include <string>

#include "runtime/store/prep/work_folder.h"
#include "runtime/store/prep/writer.h"

namespace calotype {

/// Writes an attempt's rows, and journals each once it and all before it are written.
class AttemptWriter final : public Writer {
 public:
  /// It goes on after `rows` rows and `journal_bytes` of the journal. `array` is the name for
  /// errors, and the source of the permissions.
  AttemptWriter(const Attempt& attempt, const std::filesystem::path& array, PrepJob& job,
                size_t rows = 0, size_t journal_bytes = 0);

  /// Starts as a copy of the store's file that shares its blocks, if the file system can do that.
  bool clone(const Store& store);

  /// An empty `row` for an entry that is not skipped says that the clone has it in place.
  std::string write(size_t entry, size_t number, std::span<const uint8_t> row) override;
  void finish(size_t entry, const std::string& line) override;
  /// Writes the header, and waits for the disk.
  void commit() override;

  /// Waits until the rows and the journal so far are on the disk.
  void sync();
  [[nodiscard]] size_t journalled_rows() const { return rows_; }

 private:
  void sync_in_background();
  void append_to_journal(const std::string& text);

  PrepJob& job_;
  std::filesystem::path array_;
  std::filesystem::path rows_path_;
  Descriptor rows_file_;
  Descriptor journal_;
  size_t row_bytes_;
  size_t first_row_;
  size_t rows_;
  size_t journal_bytes_;
  /// Last, so that it is waited for while the file is still open.
  std::future<void> syncing_;
};

}  // namespace calotype
