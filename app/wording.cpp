#include "app/wording.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>

namespace calotype::app {

void complain(std::string_view message) noexcept {
  std::fprintf(stderr, "calotype: %.*s\n", static_cast<int>(message.size()), message.data());
}

std::string counted(uint64_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) {
    return fmt::format("{} {}", count, plural);
  }
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string readable_bytes(uint64_t bytes) {
  if (bytes < 1000) {
    return counted(bytes, "byte");
  }
  auto value = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  for (; value >= 999.5; prefixes.remove_prefix(1)) {
    value /= 1000;
  }
  return fmt::format("{:.{}f} {}B", value, value < 9.95 ? 1 : 0, prefixes.front());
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
