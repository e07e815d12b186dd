#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/function_ref.h"

// Splits a table's text into cells.
namespace calotype {

inline constexpr size_t most_table_columns = 10'000;

/// In place of a separator: each line has two cells, which may hold spaces, and spaces between.
inline constexpr char two_cells = '\0';

/// In place of a separator: each line is a JSON object.
inline constexpr char json_lines = '{';

using Cells = std::span<const std::string>;

/// Calls `visit` with each row that is not blank, and its line from 1, until that returns false.
/// The cells have no quotes or spaces around them. A separator of ' ' is any run of spaces and
/// tabs. Returns the heading of JSON Lines, which is the keys of the lines that were read.
std::vector<std::string> for_each_table_row(std::string_view text, char separator,
                                            FunctionRef<bool(Cells cells, size_t line)> visit);

}  // namespace calotype
