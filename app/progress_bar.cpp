#include "app/progress_bar.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "app/wording.h"
#include "runtime/base/progress_line.h"

namespace calotype::app {

ProgressBar::ProgressBar(bool wanted, std::string_view unit)
    : enabled_(wanted && isatty(STDERR_FILENO) == 1), unit_(unit) {}

void ProgressBar::update(size_t done, size_t total) {
  // The time spent finding the files says nothing about the rate.
  if (!done_at_start_) {
    done_at_start_ = done;
    since_start_.restart();
  }
  if (!enabled_ || (drawn_ && done < total && since_drawn_.seconds() < 0.1)) {
    return;
  }
  since_drawn_.restart();
  drawn_ = true;
  const std::string line = progress_line(done, total, unit_, since_start_.seconds(),
                                         terminal_columns(STDERR_FILENO) - 1, *done_at_start_);
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
}

void ProgressBar::update(size_t done, size_t total, std::string_view unit) {
  if (total == 0) {
    return;
  }
  if (std::exchange(unit_, unit) != unit || done < done_at_start_) {
    done_at_start_.reset();
  }
  update(done, total);
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) {
    std::fputs("\r\033[K", stderr);
  }
}

}  // namespace calotype::app
