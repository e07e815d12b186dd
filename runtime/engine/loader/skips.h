#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <vector>

#include "calotype/loader/loader.h"
#include "runtime/base/function_ref.h"

// Decides whether a loader may go on without an image that it cannot read.
namespace calotype {

/// Any thread may use it.
class Skips {
 public:
  Skips(const Images& images, const LoaderOptions& options);

  /// Names the image once, and says whether that was now. Throws if the failure is none to skip, or
  /// shows that the source as a whole is bad. `is_readable` tries another image.
  bool note(const std::exception_ptr& failure, int64_t position,
            FunctionRef<bool(int64_t)> is_readable);

  /// Throws if so many skipped files are too many. They may be those of all the ranks.
  void check_count(int64_t files, std::string_view example) const;

  [[nodiscard]] bool has(int64_t position) const { return is_skipped_[position]; }
  [[nodiscard]] bool has_all() const { return count_ == images_.size(); }

 private:
  void check_class(int64_t position, std::string_view example,
                   FunctionRef<bool(int64_t)> is_readable);

  Images images_;
  bool skips_none_;
  bool skips_any_number_;
  std::vector<std::atomic<bool>> is_skipped_;
  std::atomic<int64_t> count_ = 0;
  /// The positions in the order of their labels, from the first skip on.
  std::vector<uint32_t> by_label_;
  std::once_flag is_sorted_;
};

}  // namespace calotype
