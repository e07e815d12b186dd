#include "app/wording.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <cmath>
#include <cstdio>

namespace calotype::app {

void complain(std::string_view message) noexcept {
  std::fprintf(stderr, "calotype: %.*s\n", static_cast<int>(message.size()), message.data());
}

void say_why(const Schedule& schedule, std::string_view reason, std::string_view subject) {
  complain(fmt::format("{}{}schedule {}: {}", subject, subject.empty() ? "" : ": ", name(schedule),
                       reason));
}

size_t terminal_columns(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string readable_seconds(double seconds) {
  if (seconds < 9.995 && seconds != std::floor(seconds)) {
    return fmt::format("{:.2f} s", seconds);
  }
  const int64_t whole = std::llround(seconds);
  if (whole < 60) {
    return fmt::format("{} s", whole);
  }
  if (whole < 3600) {
    return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  }
  return fmt::format("{} h {:02} min", whole / 3600, whole % 3600 / 60);
}

}  // namespace calotype::app
