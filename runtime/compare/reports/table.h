#pragma once

#include <string>
#include <vector>

// A report's content, apart from whether a terminal or a page shows it.
namespace calotype::reports {

struct Cell {
  std::string text;
  bool stands_out = false;
  /// For words that end a row, and take the place of its other columns.
  bool runs_on = false;
};

using Row = std::vector<Cell>;

/// Its first column names the rows, and the others hold figures.
struct Table {
  /// A heading may have two lines.
  std::vector<std::string> headings = {};
  std::vector<Row> rows = {};
};

struct Section {
  std::string title;
  Table table = {};
  std::vector<std::string> notes = {};
  /// Lines that are shown as they are, below the rest.
  std::string code = {};
};

/// In lines of at most `columns`; a table that is too wide goes on below.
std::string to_text(const Section& section, size_t columns, bool may_use_bold);

}  // namespace calotype::reports
