#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/store/formats/index.h"

// The list of what an unfinished array holds so far. docs/reference/formats.md describes it.
namespace calotype {

inline constexpr int journal_version = 1;

std::string first_journal_line(const Json& rules);
std::string journal_line(const Record& record);

struct Journal {
  /// Its head is null if not even that could be read.
  Index index;
  /// Up to the first line that is damaged or cut off.
  size_t good_bytes = 0;
};

Journal parse_journal(ByteSource& source);

}  // namespace calotype
