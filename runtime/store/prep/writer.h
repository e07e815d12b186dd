#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "runtime/store/prep/row_cache.h"

// prep's outputs, and the loop that fills them.
namespace calotype {

/// Stores a job's images. Nothing shows under the output's name before commit().
///
/// Making one plans the work, and tells the RowCache what earlier runs left. After begin(), each
/// entry past the settled ones gets one write() and one finish().
class Writer {
 public:
  using RowRoom = FunctionRef<std::span<uint8_t>()>;

  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  /// The entries, from the first, that need no more work.
  [[nodiscard]] virtual size_t settled() const { return 0; }
  /// If not, the entries may come in any order.
  [[nodiscard]] virtual bool keeps_order() const { return true; }
  /// Whether the output already had just these rows. A folder knows only after commit().
  [[nodiscard]] virtual bool was_up_to_date() const { return false; }

  /// States the output's size, and checks the free space. In a dry run it writes nothing. Returns
  /// any work that it did, which counts in the summary.
  virtual PrepSummary begin() { return {}; }

  /// From any thread. If it reads the stored row into `room`, write() gets that. False if the row
  /// turns out to be damaged or gone.
  virtual bool reuse(size_t /*entry*/, const CachedRow& /*cached*/, RowRoom /*room*/) {
    return false;
  }
  /// From any thread, also for a skipped entry. `number` counts the rows of this run before it.
  /// Returns the entry's line for finish().
  virtual std::string write(size_t entry, size_t number, std::span<const uint8_t> row) = 0;
  /// In order, one at a time.
  virtual void finish(size_t /*entry*/, const std::string& /*line*/) {}

  virtual void commit() {}
};

/// Throws if the array or its index would take the place of a source, or of another file.
void check_array_name(const std::filesystem::path& array, const PrepJob& job);

/// Writes one .npy array and its index. If it is destroyed without a commit, its rows stay in the
/// work folder for the next run.
std::unique_ptr<Writer> make_array_writer(const std::filesystem::path& array, PrepJob& job,
                                          RowCache& cache);

/// Writes a PNG or JPEG for each image, in the sources' tree. It refuses at once if two images
/// would get one name, or if a file that Calotype did not write would be replaced.
std::unique_ptr<Writer> make_folder_writer(const std::filesystem::path& folder, const PrepJob& job,
                                           RowCache& cache);

/// Gives the writer every entry that is not settled, and adds to the summary's counts and times.
void make_rows(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary);

}  // namespace calotype
