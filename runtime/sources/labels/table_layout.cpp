#include "runtime/sources/labels/table_layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "runtime/base/files/format.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/sources/labels/json_lines.h"
#include "runtime/sources/labels/table_rows.h"

namespace calotype {
namespace {

constexpr auto label_headings =
    std::to_array<std::string_view>({"label", "labels", "class", "category", "target"});
constexpr auto name_headings =
    std::to_array<std::string_view>({"name", "file", "image", "img", "path", "id"});

bool is_plain_label_heading(const std::string& cell) {
  return cell.size() < 16 && std::ranges::count(label_headings, folded(cell)) > 0;
}

/// Also such as "ClassId" and "label_name".
bool is_label_heading(const std::string& cell) {
  std::string word = cell.size() < 16 ? folded(cell) : "";
  std::erase_if(word, [](char c) { return c == '_' || c == ' '; });
  for (const std::string_view ending : {"id", "name"}) {
    word.resize(word.size() - (word.ends_with(ending) ? ending.size() : 0));
  }
  return is_plain_label_heading(word);
}

bool mentions(const std::string& heading, std::span<const std::string_view> words) {
  const std::string lower = folded(heading);
  return std::ranges::any_of(words,
                             [&](auto word) { return lower.find(word) != std::string::npos; });
}

bool looks_like_data(const std::string& cell) {
  return has_image_extension(cell) || cell.find_first_of("0123456789") != std::string::npos;
}

size_t filled_in(Cells cells) {
  return cells.size() - std::ranges::count(cells, "");
}

struct TableRow {
  std::vector<std::string> cells;
  size_t line = 0;
};

/// What the first few hundred rows that name an image show, with one separator.
struct TableSample {
  struct Column {
    std::set<size_t> images;
    size_t matches = 0;
    size_t exact_matches = 0;
    bool has_extensions = false;
    bool is_filled = false;
  };

  char separator = ',';
  std::vector<Column> columns = {};
  /// The first rows before any that names an image.
  std::vector<TableRow> leading = {};
  /// Of JSON Lines.
  std::vector<std::string> keys = {};
  TableRow first = {};
  std::set<size_t> widths = {};
  /// The fewest filled cells of a row.
  size_t always_filled = SIZE_MAX;

  /// A wrong separator leaves other cells' text before a name, which then passes for a folder.
  [[nodiscard]] std::pair<size_t, size_t> score() const {
    std::pair<size_t, size_t> best;
    for (const Column& column : columns) {
      best = std::max(best, {column.images.size(), column.exact_matches});
    }
    return best;
  }
};

TableSample sample_table(std::string_view text, char separator, const NameIndex& names) {
  constexpr size_t enough_images = 300;
  constexpr size_t most_leading = 50;
  TableSample sample{separator};
  sample.keys = for_each_table_row(text, separator, [&](Cells cells, size_t line) {
    sample.columns.resize(std::max(sample.columns.size(), cells.size()));
    const bool is_heading = sample.first.line == 0 &&
                            std::ranges::any_of(cells, is_label_heading) &&
                            std::ranges::none_of(cells, has_image_extension);
    bool names_an_image = false;
    for (size_t k = 0; k < cells.size() && !is_heading; ++k) {
      const NameIndex::Match match = cells[k].empty() ? NameIndex::Match() : names.find(cells[k]);
      if (match.kind != NameIndex::Match::Kind::none) {
        TableSample::Column& column = sample.columns[k];
        column.images.insert(match.entry);
        ++column.matches;
        column.exact_matches += match.is_elsewhere ? 0 : 1;
        column.has_extensions |= has_image_extension(cells[k]);
        names_an_image = true;
      }
    }
    if (!names_an_image) {
      if (sample.first.line == 0 && sample.leading.size() < most_leading) {
        sample.leading.push_back({{cells.begin(), cells.end()}, line});
      }
      return true;
    }
    if (sample.first.line == 0) {
      sample.first = {{cells.begin(), cells.end()}, line};
    }
    sample.widths.insert(cells.size());
    sample.always_filled = std::min(sample.always_filled, filled_in(cells));
    for (size_t k = 0; k < cells.size(); ++k) {
      sample.columns[k].is_filled |= !cells[k].empty();
    }
    return sample.score().first < enough_images;
  });
  sample.columns.resize(std::max(sample.columns.size(), sample.keys.size()));
  return sample;
}

TableSample best_sample(std::string_view text, const NameIndex& names) {
  TableSample best;
  bool has_lone_names = false;
  std::optional<Error> failure;
  for (const char separator : is_json_lines(text)
                                  ? std::vector{json_lines}
                                  : std::vector{',', ';', '\t', '|', ' ', two_cells}) {
    const bool is_spaced = separator == ' ' || separator == two_cells;
    if (!is_spaced && text.find(separator) == std::string_view::npos) {
      continue;
    }
    try {
      TableSample sample = sample_table(text, separator, names);
      const bool has_labels = !sample.widths.empty() && *sample.widths.rbegin() > 1;
      has_lone_names |= !sample.widths.empty() && !has_labels;
      // Rows of different lengths have spaces inside their cells.
      const bool is_ragged =
          separator == ' ' && sample.widths.size() > 1 && *sample.widths.rbegin() > 2;
      if (has_labels && !is_ragged && sample.score() > best.score()) {
        best = std::move(sample);
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_data) {
        throw;
      }
      // Quotes may look unclosed with the wrong separator.
      failure = failure.value_or(error);
    }
  }
  if (best.first.line > 0) {
    return best;
  }
  if (failure) {
    throw Error(*failure);
  }
  if (has_lone_names) {
    throw Error(ErrorCode::bad_data,
                fmt::format("has names, but no column of labels; a plain list goes in {}",
                            option_words("list")));
  }
  if (!is_utf8(text)) {
    detail::refuse(not_unicode("names no image of the source, and"));
  }
  const std::string_view start =
      trimmed(text.substr(std::min(text.find_first_not_of("\r\n"), text.size()), 60));
  throw Error(ErrorCode::bad_data,
              fmt::format("no line names an image of the source; the table starts with '{}'",
                          printable(start.substr(0, start.find_first_of("\r\n")))));
}

class LayoutChooser {
 public:
  LayoutChooser(TableSample sample, const SourceOptions& options,
                std::span<const std::string> targets)
      : sample_(std::move(sample)),
        options_(options),
        targets_(targets),
        layout_{sample_.separator} {}

  TableLayout choose() {
    const bool is_json = layout_.separator == json_lines;
    if (is_json) {
      layout_.heading = sample_.keys;
    } else {
      find_heading();
      for (const std::string& name : targets_) {
        layout_.target_columns.push_back(column_named(name).value_or(0));
      }
    }
    const std::optional<size_t> given_label = column_named(options_.label_column);
    layout_.name_column = options_.name_column.empty()
                              ? name_column(given_label)
                              : column_named(options_.name_column).value_or(0);
    if (targets_.empty()) {
      layout_.label_column = given_label ? *given_label : label_column();
      layout_.has_two_columns &= !is_json;
      if (layout_.name_column == layout_.label_column) {
        detail::refuse("the names and the labels cannot be the same column");
      }
    }
    layout_.width = layout_.heading.empty() ? sample_.first.cells.size() : layout_.heading.size();
    // A separator may end the heading.
    while (
        !layout_.heading.empty() && heading_of(layout_.width - 1).empty() && layout_.width > 1 &&
        (layout_.width > sample_.columns.size() || !sample_.columns[layout_.width - 1].is_filled)) {
      --layout_.width;
    }
    for (const size_t column : layout_.target_columns) {
      layout_.width = std::max(layout_.width, column + 1);
    }
    if (layout_.heading.empty()) {
      const auto row = std::ranges::find_if(sample_.leading, [&](const TableRow& each) {
        return each.cells.size() == sample_.first.cells.size() &&
               layout_.name_column < each.cells.size() && filled_in(each.cells) > 1 &&
               looks_like_data(each.cells[layout_.name_column]);
      });
      layout_.first_line = row != sample_.leading.end() ? row->line : sample_.first.line;
    }
    return layout_;
  }

 private:
  using Columns = std::vector<size_t>;

  /// The last row before the data that has a heading's words, or failing those, only plain words.
  void find_heading() {
    const auto is_asked_for = [&](const std::string& cell) {
      return !cell.empty() && !to_number<int>(cell) &&
             (folded(cell) == folded(options_.label_column) ||
              folded(cell) == folded(options_.name_column) ||
              std::ranges::any_of(targets_,
                                  [&](auto& name) { return folded(cell) == folded(name); }));
    };
    int best = 1;
    for (const TableRow& row : sample_.leading) {
      int rank = std::ranges::none_of(row.cells, looks_like_data) ? 1 : 0;
      rank = std::ranges::any_of(row.cells, is_label_heading) ? 2 : rank;
      rank = std::ranges::any_of(row.cells, is_asked_for) ? 3 : rank;
      if (filled_in(row.cells) > 1 && rank >= best) {
        best = rank;
        layout_.heading = row.cells;
        layout_.first_line = row.line + 1;
      }
    }
    // R, and CelebA's tables, give the first column no heading at all.
    const size_t width = layout_.heading.size() + 1;
    if (width > 1 && sample_.widths == std::set{width} && sample_.always_filled == width &&
        (sample_.columns[0].matches == 0 || sample_.columns[1].has_extensions ||
         !mentions(layout_.heading[0], name_headings))) {
      layout_.heading.insert(layout_.heading.begin(), "");
    }
  }

  [[nodiscard]] std::string heading_of(size_t column) const {
    return column < layout_.heading.size() ? layout_.heading[column] : "";
  }

  [[nodiscard]] Columns all_columns() const {
    Columns columns(std::max(*sample_.widths.rbegin(), layout_.heading.size()));
    std::iota(columns.begin(), columns.end(), 0);
    return columns;
  }

  [[nodiscard]] std::string described(const Columns& columns) const {
    constexpr size_t most_shown = 8;
    std::vector<std::string> words;
    for (const size_t k : std::span(columns).first(std::min(columns.size(), most_shown))) {
      const std::string example = k < sample_.first.cells.size() ? sample_.first.cells[k] : "";
      words.push_back(
          fmt::format("{} ({})", k + 1,
                      printable((heading_of(k).empty() ? example : heading_of(k)).substr(0, 40))));
    }
    return fmt::format("{}{}", fmt::join(words, ", "), columns.size() > most_shown ? ", ..." : "");
  }

  [[nodiscard]] std::optional<size_t> column_named(const std::string& given) const {
    if (given.empty()) {
      return std::nullopt;
    }
    Columns columns = all_columns();
    if (const size_t position = to_number<size_t>(given).value_or(0);
        position >= 1 && position <= columns.size()) {
      return position - 1;
    }
    std::erase_if(columns,
                  [&](size_t k) { return folded(heading_of(k)) != folded(trimmed(given)); });
    prefer(columns, [&](size_t k) { return heading_of(k) == given; });
    if (columns.size() != 1) {
      const size_t line = layout_.first_line > 1 ? layout_.first_line - 1 : sample_.first.line;
      detail::refuse(fmt::format("has {} column '{}'; its columns on line {} are {}",
                                 columns.empty() ? "no" : "more than one", printable(given), line,
                                 described(all_columns())));
    }
    return columns[0];
  }

  /// Keeps the columns that pass the test, if any does.
  static void prefer(Columns& columns, FunctionRef<bool(size_t)> passes) {
    if (std::ranges::any_of(columns, passes)) {
      std::erase_if(columns, [&](size_t k) { return !passes(k); });
    }
  }

  /// pandas writes its row numbers in a first column without a heading.
  [[nodiscard]] bool is_row_numbers(size_t column) const {
    return !layout_.heading.empty() && to_number<int>(sample_.first.cells[0]) && column == 0 &&
           heading_of(0).empty();
  }

  [[nodiscard]] size_t only_one(const Columns& columns, std::string_view holding,
                                std::string_view option) const {
    if (columns.empty()) {
      throw Error(ErrorCode::bad_data, fmt::format("has no column of {}", holding));
    }
    if (columns.size() > 1) {
      detail::refuse(fmt::format("the {} may be in any of the columns {}; choose one with {}",
                                 holding, described(columns), option_words(option)));
    }
    return columns[0];
  }

  /// Where files are named by numbers, the labels and the row numbers name images too.
  [[nodiscard]] size_t name_column(std::optional<size_t> label) const {
    Columns columns = all_columns();
    std::erase_if(columns, [&](size_t k) { return sample_.columns[k].matches == 0 || k == label; });
    prefer(columns, [&](size_t k) { return std::ranges::count(layout_.target_columns, k) == 0; });
    prefer(columns, [&](size_t k) { return sample_.columns[k].has_extensions; });
    prefer(columns, [&](size_t k) {
      return !is_row_numbers(k) && !mentions(heading_of(k), label_headings);
    });
    prefer(columns, [&](size_t k) {
      return 2 * sample_.columns[k].images.size() > sample_.columns[k].matches;
    });
    prefer(columns, [&](size_t k) { return mentions(heading_of(k), name_headings); });
    prefer(columns, [&](size_t k) {
      return sample_.columns[k].images.size() == sample_.columns[k].matches;
    });
    return only_one(columns, "names", "name_column");
  }

  size_t label_column() {
    Columns columns = all_columns();
    std::erase_if(columns, [&](size_t k) {
      return k == layout_.name_column || is_row_numbers(k) ||
             (!sample_.columns[k].is_filled && heading_of(k).empty());
    });
    layout_.has_two_columns =
        columns.size() == 1 ||
        (!layout_.heading.empty() && columns.size() > 1 && columns[1] >= layout_.heading.size());
    columns.resize(layout_.has_two_columns ? 1 : columns.size());
    prefer(columns, [&](size_t k) { return is_label_heading(heading_of(k)); });
    prefer(columns, [&](size_t k) { return is_plain_label_heading(heading_of(k)); });
    return only_one(columns, "labels", "label_column");
  }

  TableSample sample_;
  const SourceOptions& options_;
  std::span<const std::string> targets_;
  TableLayout layout_;
};

}  // namespace

TableLayout find_table_layout(std::string_view text, const NameIndex& names,
                              const SourceOptions& options, std::span<const std::string> targets) {
  return LayoutChooser(best_sample(text, names), options, targets).choose();
}

}  // namespace calotype
