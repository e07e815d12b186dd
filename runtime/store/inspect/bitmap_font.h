#pragma once

#include <string_view>

#include "calotype/core/image.h"

// Captions that need no font file.
namespace calotype {

inline constexpr int letter_width = 6;
inline constexpr int letter_height = 7;

/// Writes black letters from the top left of `line`, and cuts short what does not fit. A character
/// outside ASCII becomes a box.
void write_letters(const MutableImageView& line, std::string_view text);

}  // namespace calotype
