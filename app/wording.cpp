#include "app/wording.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <cstdio>

#include "runtime/base/option_error.h"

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

std::string message_of(const Error& error) {
  const auto* about_options = dynamic_cast<const OptionError*>(&error);
  return about_options != nullptr ? about_options->message(Spelling::flag)
                                  : reason_with_flags(error.what());
}

std::string reason_with_flags(std::string reason) {
  if (reason.ends_with(pixel_limit_advice)) {
    constexpr std::string_view option = "max_pixels";
    reason.replace(reason.rfind(option), option.size(), spell_option(option, Spelling::flag));
  }
  return reason;
}

}  // namespace calotype::app
