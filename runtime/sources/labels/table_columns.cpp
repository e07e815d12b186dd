#include <fmt/core.h>

#include <algorithm>

#include "runtime/base/files/format.h"
#include "runtime/sources/labels/table_columns.h"
#include "runtime/sources/labels/table_lines.h"

namespace calotype {
namespace {

struct FoundLine {
  size_t entry;
  size_t line;
  /// Among the lines found, in the table's order.
  size_t number;
};

/// Outside the names' column, a number or a word may match a file by chance.
bool names_an_image(Cells cells, const TableLines& table) {
  for (size_t k = 0; k < cells.size(); ++k) {
    const bool may_be_name = k == table.layout().name_column || has_image_extension(cells[k]);
    if (may_be_name && !cells[k].empty() &&
        table.names().find(cells[k]).kind != NameIndex::Match::Kind::none) {
      return true;
    }
  }
  return false;
}

/// A caption may have several lines, but one that names an image was a row of its own.
bool swallows_a_row(std::string cell, const TableLines& table) {
  std::erase(cell, '"');
  bool has_row = false;
  for_each_table_row(cell, table.layout().separator, [&](Cells cells, size_t /*line*/) {
    has_row = cells.size() > 1 && names_an_image(cells, table);
    return !has_row;
  });
  return has_row;
}

void check_line(Cells cells, size_t line, const TableLines& table) {
  for (const std::string& cell : cells) {
    if (cell.find('\n') != std::string::npos && swallows_a_row(cell, table)) {
      refuse_open_quote(line);
    }
  }
  const size_t width = table.layout().width;
  const Cells beyond = cells.subspan(std::min(width, cells.size()));
  // A footnote may have any width.
  if ((cells.size() < width || !std::ranges::all_of(beyond, &std::string::empty)) &&
      names_an_image(cells, table)) {
    throw Error(
        ErrorCode::bad_data,
        fmt::format("line {} has {}, but the table has {}{}", line, counted(cells.size(), "cell"),
                    counted(width, "column"),
                    beyond.empty() ? "" : "; put a text that holds the separator in quotes"));
  }
}

}  // namespace

void add_table_columns(Listing& listing, std::string_view text, const SourceOptions& options,
                       std::span<const std::string> columns) {
  TableLines table(listing, text, options, columns);
  const TableLayout& layout = table.layout();
  std::vector<FoundLine> found;
  std::vector<Texts> cells_found(layout.target_columns.size());
  table.for_each(
      [&](Cells cells, size_t line) {
        if (layout.separator != json_lines) {
          check_line(cells, line, table);
        }
      },
      [&](size_t entry, Cells cells, size_t line) {
        found.push_back({entry, line, found.size()});
        for (size_t k = 0; k < cells_found.size(); ++k) {
          require_unicode(cells[layout.target_columns[k]], line);
          cells_found[k].add(cells[layout.target_columns[k]]);
        }
      });
  std::ranges::sort(found, {},
                    [](const FoundLine& each) { return std::pair(each.entry, each.line); });

  Columns& taken = listing.columns;
  taken.texts.resize(cells_found.size());
  taken.json_lines = layout.separator == json_lines ? text : "";
  taken.has_semicolons = layout.separator == ';';
  std::vector<Entry> entries;
  Tally unlisted;
  auto each = found.begin();
  for (size_t entry = 0; entry < listing.entries.size(); ++entry) {
    if (each == found.end() || each->entry != entry) {
      unlisted.add(listing.entries[entry].path);
    }
    for (; each != found.end() && each->entry == entry; ++each) {
      entries.push_back(listing.entries[entry]);
      taken.lines.push_back(static_cast<int64_t>(each->line));
      taken.files.push_back(static_cast<int64_t>(entry));
      for (size_t k = 0; k < cells_found.size(); ++k) {
        taken.texts[k].add(cells_found[k][each->number]);
      }
    }
  }
  listing.entries = std::move(entries);
  table.warn("images without a line, which are left out", unlisted);
}

}  // namespace calotype
