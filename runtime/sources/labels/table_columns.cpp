#include "runtime/sources/labels/table_columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/sources/labels/table_lines.h"

namespace calotype {
namespace {

struct FoundLine {
  size_t entry;
  size_t line;
  /// Among the lines found, in the table's order.
  size_t number;
};

/// A caption may have several lines, but one that names an image was a row of its own.
bool swallows_a_row(const std::string& cell, const TableLines& table) {
  const TableLayout& layout = table.layout();
  for (size_t start = cell.find('\n'); start++ != std::string::npos;
       start = cell.find('\n', start)) {
    const std::string_view line =
        std::string_view(cell).substr(start, cell.find('\n', start) - start);
    const size_t end = line.find(layout.separator == two_cells ? ' ' : layout.separator);
    if (end != std::string_view::npos &&
        table.names().find(line.substr(0, end)).kind != NameIndex::Match::Kind::none) {
      return true;
    }
  }
  return false;
}

void check_width(Cells cells, size_t line, size_t width) {
  const Cells beyond = cells.subspan(std::min(width, cells.size()));
  if (cells.size() < width || !std::ranges::all_of(beyond, &std::string::empty)) {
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
      [&](size_t entry, Cells cells, size_t line) {
        found.push_back({entry, line, found.size()});
        if (layout.separator != json_lines) {
          check_width(cells, line, layout.width);
        }
        for (size_t k = 0; k < cells_found.size(); ++k) {
          cells_found[k].add(cells[layout.target_columns[k]]);
        }
      },
      [&](Cells cells) {
        return std::ranges::any_of(
            cells, [&](const std::string& cell) { return swallows_a_row(cell, table); });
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
