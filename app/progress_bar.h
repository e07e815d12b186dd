#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "runtime/base/stopwatch.h"

// The progress bar of a long command.
namespace calotype::app {

/// Redraws a progress_line() on standard error, if that is a terminal.
class ProgressBar {
 public:
  /// `unit` is what it counts, in the plural.
  ProgressBar(bool wanted, std::string_view unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void update(size_t done, size_t total);
  /// For work in stages, each of which counts something else. A total of 0 says nothing new.
  void update(size_t done, size_t total, std::string_view unit);
  /// Makes room for a message; the next update draws the bar again.
  void erase();

 private:
  bool enabled_;
  std::string_view unit_;
  std::optional<size_t> done_at_start_;
  bool drawn_ = false;
  Stopwatch since_start_;
  Stopwatch since_drawn_;
};

}  // namespace calotype::app
