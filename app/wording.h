#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace calotype::app {

/// Prints "calotype: message" on standard error.
void complain(std::string_view message) noexcept;

/// "1 image", "2 images". `plural` is for nouns that do not just add an s.
std::string counted(uint64_t count, std::string_view noun, std::string_view plural = {});

/// "262 MB".
std::string readable_bytes(uint64_t bytes);

/// "0.42 s", "12 s", "3 min 05 s", "1 h 02 min".
std::string readable_seconds(double seconds);

}  // namespace calotype::app
