#include "runtime/base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "calotype/core/error.h"

namespace calotype {
namespace {

/// U+061C, U+200E and U+200F, U+2028 to U+202E, and U+2066 to U+2069.
bool changes_direction_or_line(std::string_view character) {
  const auto is_among = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  return character == "\xd8\x9c" || is_among("\xe2\x80\x8e", "\xe2\x80\x8f") ||
         is_among("\xe2\x80\xa8", "\xe2\x80\xae") ||  // NOLINT(misc-misleading-bidirectional)
         is_among("\xe2\x81\xa6", "\xe2\x81\xa9");    // NOLINT(misc-misleading-bidirectional)
}

}  // namespace

size_t utf8_length(std::string_view text) {
  if (text.empty()) {
    return 0;
  }
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) {
    return 1;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; });
}

bool is_utf8(std::string_view text) {
  while (const size_t length = utf8_length(text)) {
    text.remove_prefix(length);
  }
  return text.empty();
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const auto lead = static_cast<uint8_t>(text[0]);
    const bool c1_control = length == 2 && lead == 0xc2 && static_cast<uint8_t>(text[1]) < 0xa0;
    if (length == 0 || lead < 0x20 || lead == 0x7f || c1_control ||
        changes_direction_or_line(text.substr(0, length))) {
      result += fmt::format("\\x{:02x}", lead);
      text.remove_prefix(1);
    } else {
      result += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return result;
}

std::string printable_lines(std::string_view text) {
  std::string safe;
  for (size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos;) {
    safe += printable(text.substr(0, end)) + text[end];
    text.remove_prefix(end + 1);
  }
  return safe + printable(text);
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

std::string readable_number(int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) {
    digits.insert(digits.begin() + at, ',');
  }
  return digits;
}

std::string three_digits(double number) {
  int decimals = 0;
  while (number > 0 && number * std::pow(10, decimals) < 99.95 && decimals < 6) {
    ++decimals;
  }
  return fmt::format("{:.{}f}", number, decimals);
}

std::string readable_duration(double seconds) {
  double value = seconds * 1e9;
  for (const std::string_view unit : {"ns", "µs", "ms"}) {
    if (value < 999.5) {
      return fmt::format("{} {}", three_digits(value), unit);
    }
    value /= 1000;
  }
  return three_digits(value) + " s";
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

void Tally::add_described(FunctionRef<std::string()> example) {
  if (++count_ <= most_examples) {
    examples_ += (count_ > 1 ? ", " : "") + example();
  }
}

std::string Tally::words() const {
  return fmt::format("{} ({}{})", readable_number(static_cast<int64_t>(count_)), examples_,
                     count_ > most_examples ? ", ..." : "");
}

size_t position_of(std::string_view name, std::span<const std::string_view> names,
                   std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("unknown {} '{}'; choose from {}", what,
                                                         printable(name), fmt::join(names, ", ")));
  }
  return found - names.begin();
}

}  // namespace calotype
