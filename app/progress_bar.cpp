#include "app/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include "app/wording.h"

namespace calotype::app {

std::string progress_line(size_t done, size_t total, std::string_view unit, double seconds,
                          size_t columns, size_t before) {
  std::string text = fmt::format("{}/{}", done, total);
  // An earlier estimate would be noise.
  if (done > before && seconds >= 0.1) {
    const double rate = static_cast<double>(done - before) / seconds;
    text += fmt::format("  {:.{}f} {}/s  {} left", rate, rate < 9.95 ? 1 : 0, unit,
                        readable_seconds(std::ceil(static_cast<double>(total - done) / rate)));
  }
  constexpr size_t room_for_text = 50;
  if (columns >= room_for_text + 10) {
    const size_t width = std::min<size_t>(columns - room_for_text, 40);
    text = fmt::format("[{:<{}}] {}", std::string(width * done / total, '#'), width, text);
  }
  return text.substr(0, columns);
}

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

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) {
    std::fputs("\r\033[K", stderr);
  }
}

}  // namespace calotype::app
