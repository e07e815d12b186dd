#pragma once

#include <span>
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
  /// Those that were asked for as targets. JSON Lines have none here.
  std::vector<size_t> target_columns = {};
  /// How many cells a row should have.
  size_t width = 0;
  /// Whether the label's column was taken because no other had anything in it.
  bool has_two_columns = false;
  /// Empty if there is none.
  std::vector<std::string> heading = {};
  /// The lines before this one are a title and the heading.
  size_t first_line = 1;
};

/// Throws where the table is ambiguous or names no image, and leaves its name to the caller. With
/// `targets`, the labels' column is not looked for.
TableLayout find_table_layout(std::string_view text, const NameIndex& names,
                              const SourceOptions& options,
                              std::span<const std::string> targets = {});

}  // namespace calotype
