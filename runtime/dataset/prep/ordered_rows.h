#pragma once

#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include <atomic>
#include "runtime/dataset/prep/work_folder.h"
#include "runtime/dataset/store/store.h"

// Puts rows from many threads into one file, in order.
namespace calotype {

/// Writes an attempt's rows in the listing's order, whatever the threads do, and journals each once
/// it and all before it are written.
///
/// An image's row number depends on how many earlier entries are skipped, so an image that is
/// finished early is held until they are all known.
class OrderedRows {
 public:
  /// Where an earlier run got to.
  struct Start {
    size_t entry = 0;
    size_t row = 0;
    size_t journal_bytes = 0;
  };

  /// `array` is the name for errors, and the source of the permissions.
  OrderedRows(const Attempt& attempt, const Start& start, const std::filesystem::path& array,
              const PrepJob& job);

  /// No pixels for a skipped entry. Its outcome must be final. Returns the seconds spent waiting.
  double add(size_t entry, std::span<const uint8_t> pixels);
  /// Starts as a copy of the store's file that shares its blocks, if the file system can do that.
  bool clone(const Store& store);

  /// For a row of the cloned store. It costs nothing if the row keeps its number.
  void add_cloned(size_t entry, size_t row);

  void abandon();

  /// Waits until the rows and the journal so far are on the disk.
  void sync();

  /// Writes the header, and waits for the disk.
  void finish();

  [[nodiscard]] size_t journalled_rows() const { return journalled_rows_; }
  /// Any thread may ask.
  [[nodiscard]] size_t journalled_entries() const { return next_line_; }

 private:
  using Pixels = std::vector<uint8_t>;

  struct Held {
    Pixels pixels;
    std::optional<size_t> cloned_row;
  };

  double place(size_t entry, std::span<const uint8_t> pixels, std::optional<size_t> cloned_row);
  void write_next(std::unique_lock<std::mutex>& lock, std::span<const uint8_t> pixels,
                  std::optional<size_t> cloned_row);
  void sync_in_background();
  void append_to_journal(const std::string& text);

  const PrepJob& job_;
  std::filesystem::path array_;
  std::filesystem::path rows_path_;
  Descriptor rows_file_;
  Descriptor journal_;
  size_t row_bytes_;
  size_t window_;
  const Store* cloned_ = nullptr;

  std::mutex mutex_;
  std::condition_variable advanced_;
  /// Entries that came before their turn.
  std::map<size_t, Held> held_;
  std::vector<Pixels> spares_;
  size_t next_entry_;
  size_t rows_;
  /// The lines of entries that were written before an earlier one was.
  std::map<size_t, std::string> held_lines_;
  std::atomic<size_t> next_line_;
  size_t journalled_rows_;
  size_t journal_bytes_;
  bool abandoned_ = false;
  /// Last, so that it is waited for while the file is still open.
  std::future<void> syncing_;
};

}  // namespace calotype
