#include "runtime/compare/reports/table.h"

#include <algorithm>
#include <sstream>

namespace calotype::reports {
namespace {

constexpr size_t gutter = 2;

/// Counts characters, not bytes.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string wrapped(const std::string& text, size_t columns) {
  std::istringstream words(text);
  std::string lines;
  size_t used = 0;
  for (std::string word; words >> word; used += width_of(word)) {
    if (used > 0) {
      const bool fits = used + 1 + width_of(word) <= columns;
      lines += fits ? " " : "\n  ";
      used = fits ? used + 1 : 2;
    }
    lines += word;
  }
  return lines + '\n';
}

bool is_blank(const Cell& cell) {
  return cell.text.empty();
}

/// With its headings as the first two rows.
std::vector<Row> all_rows(const Table& table) {
  Row upper;
  Row lower;
  for (const std::string& heading : table.headings) {
    const size_t cut = heading.find('\n');
    upper.push_back({cut == std::string::npos ? "" : heading.substr(0, cut)});
    lower.push_back({heading.substr(cut + 1)});
  }
  std::vector<Row> rows = {upper, lower};
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  return rows;
}

/// It also fills up short rows.
std::vector<size_t> widths_of(std::vector<Row>& rows, size_t count) {
  std::vector<size_t> widths(count);
  for (Row& row : rows) {
    row.resize(count);
    for (size_t k = 0; k < count; ++k) {
      widths[k] = std::max(widths[k], row[k].runs_on ? 0 : width_of(row[k].text));
    }
  }
  return widths;
}

std::string table_text(const Table& table, size_t columns, bool may_use_bold) {
  std::vector<Row> rows = all_rows(table);
  const std::vector<size_t> widths = widths_of(rows, table.headings.size());
  const auto styled = [&](const Cell& cell) {
    return cell.stands_out && may_use_bold ? "\033[1m" + cell.text + "\033[0m" : cell.text;
  };
  std::string text;
  for (size_t first = 1, end = 1; first < widths.size(); first = end) {
    size_t used = widths[0];
    while (end < widths.size() && (end == first || used + gutter + widths[end] <= columns)) {
      used += gutter + widths[end++];
    }
    text += first > 1 ? "\n" : "";
    for (const Row& row : rows) {
      if (std::all_of(&row[first], row.data() + end, is_blank) && is_blank(row[0])) {
        continue;
      }
      text += styled(row[0]);
      text.append(widths[0] - width_of(row[0].text), ' ');
      for (size_t k = first; k < end; ++k) {
        text.append(gutter + (row[k].runs_on ? 0 : widths[k] - width_of(row[k].text)), ' ');
        text += styled(row[k]);
      }
      text.erase(text.find_last_not_of(' ') + 1);
      text += '\n';
    }
  }
  return text;
}

}  // namespace

std::string to_text(const Section& section, size_t columns, bool may_use_bold) {
  std::string text = section.title.empty() ? "" : wrapped(section.title, columns);
  if (!section.table.rows.empty()) {
    text += table_text(section.table, columns, may_use_bold);
  }
  for (const std::string& note : section.notes) {
    text += wrapped(note, columns);
  }
  return section.code.empty() || section.code.ends_with('\n') ? text + section.code
                                                              : text + section.code + '\n';
}

}  // namespace calotype::reports
