#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "calotype/core/error.h"
#include "runtime/dataset/prep/row_cache.h"

// The interface of prep's two kinds of output.
namespace calotype {

inline Error would_overwrite_source(const std::filesystem::path& output) {
  return Error(ErrorCode::conflict, "is a source, and would be overwritten").about(output.native());
}

/// Stores a job's images. Nothing shows under the output's name before commit().
///
/// Making one plans the work, and tells the RowCache what earlier runs left. After begin(), each
/// entry past the settled ones gets one add(), reuse() or skip(), from any thread, in roughly
/// rising order.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  /// The entries, from the first, that need no more work.
  [[nodiscard]] virtual size_t settled() const { return 0; }
  /// Whether add() may wait for earlier entries. If not, they may come in any order.
  [[nodiscard]] virtual bool keeps_order() const = 0;

  /// Whether the output already had just these rows. A folder knows only after commit().
  [[nodiscard]] virtual bool was_up_to_date() const = 0;

  /// States the output's size, and checks the free space. In a dry run it writes nothing.
  virtual void begin() = 0;

  /// Work that begin() did, which counts in the summary.
  [[nodiscard]] virtual PrepSummary early_work() const { return {}; }
  /// Returns the seconds spent waiting for earlier entries.
  virtual double add(size_t entry, std::span<const uint8_t> row) = 0;
  /// False if the stored row turns out to be damaged or gone. `scratch` is the calling thread's.
  virtual bool reuse(size_t entry, const CachedRow& cached, std::vector<uint8_t>& scratch) = 0;
  virtual void skip(size_t entry) = 0;
  /// Releases the threads that wait for an entry that will now never come.
  virtual void abandon() = 0;
  virtual void commit() = 0;
};

}  // namespace calotype
