#include "calotype/core/warnings.h"

#include <atomic>
#include <cstdio>
#include <string>

namespace calotype {
namespace {

void print_warning(std::string_view message) {
  std::fputs(("calotype: " + std::string(message) + '\n').c_str(), stderr);
}

constinit std::atomic<WarningHandler> warning_handler = print_warning;

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  return warning_handler.exchange(handler == nullptr ? print_warning : handler);
}

void warn(std::string_view message) {
  warning_handler.load()(message);
}

}  // namespace calotype
