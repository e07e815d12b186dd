#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// The text of a progress bar, for the command and for Python.
namespace calotype {

/// One line of at most `columns` characters: the bar, the count, the rate and the time left.
/// `before` were done when the seconds began.
std::string progress_line(size_t done, size_t total, std::string_view unit, double seconds,
                          size_t columns, size_t before = 0);

}  // namespace calotype
