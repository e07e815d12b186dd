#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "calotype/core/stopwatch.h"

namespace calotype::app {

/// One line of at most `columns` characters: the bar, the count, the rate and the time left.
/// `before` were done when the seconds began.
std::string progress_line(size_t done, size_t total, std::string_view unit, double seconds,
                          size_t columns, size_t before = 0);

/// Redraws that line on standard error, if that is a terminal.
class ProgressBar {
 public:
  /// `unit` is what it counts, in the plural.
  ProgressBar(bool wanted, std::string_view unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void update(size_t done, size_t total);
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
