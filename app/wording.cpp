#include "app/wording.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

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

}  // namespace calotype::app
