#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace calotype {

inline std::string_view text_of(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The length of the valid UTF-8 character that `text` starts with, or 0.
size_t utf8_length(std::string_view text);

/// A file name made safe for a terminal: control characters and invalid bytes become \xNN.
std::string printable(std::string_view text);

/// The position of `name` in `names`. The error for any other name lists the valid ones.
size_t position_of(std::string_view name, std::span<const std::string_view> names,
                   std::string_view what);

}  // namespace calotype
