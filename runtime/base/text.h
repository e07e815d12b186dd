#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/base/function_ref.h"

// Small helpers for the text of messages.
namespace calotype {

inline std::string_view text_of(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The length of the valid UTF-8 character that `text` starts with, or 0.
size_t utf8_length(std::string_view text);

bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

/// Nothing unless all of `text` is a number of this type.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = error == std::errc() && end == text.data() + text.size();
  return whole ? std::optional(value) : std::nullopt;
}

/// A file name made safe for a terminal: control characters and invalid bytes become \xNN.
std::string printable(std::string_view text);

/// The same for a message of several lines, which keeps its line breaks and tabs.
std::string printable_lines(std::string_view text);

/// "1 image", "2 images". `plural` is for nouns that do not just add an s.
std::string counted(uint64_t count, std::string_view noun, std::string_view plural = {});

/// "262 MB".
std::string readable_bytes(uint64_t bytes);

/// "1,500,000".
std::string readable_number(int64_t number);

/// With three digits or more, and no exponent: "0.0421", "12.6", "1250".
std::string three_digits(double number);

/// A measured time: "612 ns", "1.44 µs", "12.6 ms", "2.31 s".
std::string readable_duration(double seconds);

/// "0.42 s", "12 s", "3 min 05 s", "1 h 02 min".
std::string readable_seconds(double seconds);

/// Counts the cases of one oddity, for a single message about them all.
class Tally {
 public:
  /// `example` is called for the first few.
  void add_described(FunctionRef<std::string()> example);
  void add(std::string_view name) {
    add_described([name] { return printable(name); });
  }

  [[nodiscard]] size_t count() const { return count_; }
  /// "1,200 (a.jpg, b.jpg, c.jpg, ...)".
  [[nodiscard]] std::string words() const;

 private:
  static constexpr size_t most_examples = 3;
  size_t count_ = 0;
  std::string examples_;
};

/// The position of `name` in `names`. The error for any other name lists the valid ones.
size_t position_of(std::string_view name, std::span<const std::string_view> names,
                   std::string_view what);

}  // namespace calotype
