#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "calotype/core/error.h"
#include "calotype/core/image.h"
#include "calotype/dataset/index.h"

namespace calotype {

inline Error would_overwrite_source(const std::filesystem::path& output) {
  return Error(ErrorCode::conflict, "is a source, and would be overwritten").about(output.native());
}

/// Stores a run's images. Nothing shows under the output's name before commit(), and a writer that
/// is destroyed without one leaves nothing behind.
///
/// Each entry of the listing gets one add() or skip(), from any thread, in roughly rising order.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  /// `image` has no gaps between its rows. Returns the seconds spent waiting for earlier entries.
  virtual double add(size_t entry, const ImageView& image) = 0;
  virtual void skip(size_t entry) = 0;
  /// Releases the threads that wait for an entry that will now never come.
  virtual void abandon() = 0;
  /// Returns warnings.
  virtual std::vector<std::string> commit(const IndexContents& contents) = 0;
};

}  // namespace calotype
