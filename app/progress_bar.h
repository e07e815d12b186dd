#pragma once

#include <cstddef>
#include <string>

#include "calotype/core/stopwatch.h"

namespace calotype::app {

/// One line of at most `columns` characters: the bar, the count, the rate and the time left.
std::string progress_line(size_t done, size_t total, double seconds, size_t columns);

/// Redraws that line on standard error, if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void update(size_t done, size_t total);
  /// Makes room for a message; the next update draws the bar again.
  void erase();

 private:
  bool enabled_;
  bool started_ = false;
  bool drawn_ = false;
  Stopwatch since_start_;
  Stopwatch since_drawn_;
};

}  // namespace calotype::app
