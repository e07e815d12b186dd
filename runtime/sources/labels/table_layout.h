#pragma once

#include <string>
#include <vector>

#include "calotype/sources/options.h"
#include "runtime/sources/labels/name_index.h"

// Works out how a table of labels is laid out, by which of its cells name the source's images.
namespace calotype {

struct TableLayout {
  char separator = ',';
  /// From 0.
  size_t name_column = 0;
  size_t label_column = 0;
  /// Whether the label's column was taken because no other had anything in it.
  bool has_two_columns = false;
  /// Empty if there is none.
  std::vector<std::string> heading = {};
  /// The lines before this one are a title and the heading.
  size_t first_line = 1;
};

/// Throws where the table is ambiguous or names no image, and leaves its name to the caller.
TableLayout find_table_layout(std::string_view text, const NameIndex& names,
                              const SourceOptions& options);

}  // namespace calotype
