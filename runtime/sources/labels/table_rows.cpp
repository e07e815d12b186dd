#include "runtime/sources/labels/table_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "calotype/core/error.h"
#include "runtime/base/files/format.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/labels/json_lines.h"

namespace calotype {
namespace {

constexpr size_t longest_table_line = 1 << 20;

void check_column_count(Cells cells) {
  if (cells.size() > most_table_columns) {
    throw Error(ErrorCode::too_large, "has over 10,000 columns");
  }
}

/// Joins words into a name and a label. The cut goes beside the word that ends a file's name, or
/// else before a last number, or else after the first word.
void join_into_two(std::vector<std::string>& words) {
  if (words.size() <= 2) {
    return;
  }
  auto cut = std::ranges::find_if(words, has_image_extension);
  if (cut < words.end() - 1) {
    ++cut;
  } else if (cut == words.end()) {
    cut = to_number<int>(words.back()) ? words.end() - 1 : words.begin() + 1;
  } else if (to_number<int>(words.front())) {
    cut = words.begin() + 1;
  }
  std::vector<std::string> cells(2);
  for (auto word = words.begin(); word != words.end(); ++word) {
    std::string& cell = cells[word < cut ? 0 : 1];
    cell += (cell.empty() ? "" : " ") + *word;
  }
  words = std::move(cells);
}

/// Splits as RFC 4180 says, and keeps a stray quote as text, as spreadsheets do.
class RowParser {
 public:
  explicit RowParser(char separator) : separator_(separator) {}

  /// Whether the line ends a row. A quoted cell may run on over several.
  bool add_line(std::string_view text) {
    if (state_ == State::before_cell) {
      cells_.clear();
    }
    for (const char c : text) {
      add(is_spaced() && c == '\t' ? ' ' : c);
    }
    if (state_ == State::quoted) {
      cell_ += '\n';
      return false;
    }
    end_cell();
    if (separator_ == two_cells) {
      join_into_two(cells_);
    }
    return true;
  }

  [[nodiscard]] Cells cells() const { return cells_; }

 private:
  /// `after_quote`: the last quote closes the cell if only blanks follow it up to the separator.
  enum class State : uint8_t { before_cell, plain, quoted, after_quote };

  [[nodiscard]] bool is_spaced() const { return separator_ == ' ' || separator_ == two_cells; }

  void add(char c) {
    const bool is_blank = c == ' ' || c == '\t';
    if (c == (is_spaced() ? ' ' : separator_) && state_ != State::quoted) {
      end_cell();
    } else if (state_ == State::before_cell && (is_blank || c == '"')) {
      state_ = is_blank ? state_ : State::quoted;
    } else if (c == '"' && state_ == State::after_quote && cell_.back() == '"') {
      // Two quotes stand for one.
      state_ = State::quoted;
    } else if (c == '"' && state_ != State::plain) {
      cell_ += c;
      state_ = State::after_quote;
    } else {
      cell_ += c;
      if (state_ == State::before_cell) {
        state_ = State::plain;
      } else if (state_ == State::after_quote && !is_blank && separator_ == '\t') {
        // Programs that write tabs seldom quote, so this is a text such as: "Dawn" at sea.
        cell_.insert(0, 1, '"');
        state_ = State::plain;
      } else if (state_ == State::after_quote && !is_blank) {
        state_ = State::quoted;
      }
    }
  }

  void end_cell() {
    if (std::exchange(state_, State::before_cell) == State::after_quote) {
      cell_.resize(cell_.rfind('"'));
    }
    if (const std::string_view cell = trimmed(cell_); !cell.empty() || !is_spaced()) {
      cells_.emplace_back(cell);
    }
    cell_.clear();
    check_column_count(cells_);
  }

  char separator_;
  State state_ = State::before_cell;
  std::string cell_;
  std::vector<std::string> cells_;
};

}  // namespace

std::vector<std::string> for_each_table_row(std::string_view text, char separator,
                                            FunctionRef<bool(Cells, size_t)> visit) {
  RowParser parser(separator);
  JsonRowParser json;
  // Of the row under way.
  size_t first_line = 0;
  size_t bytes = 0;
  for (size_t number = 1; !text.empty(); ++number) {
    stop_if_interrupted();
    const std::string_view line(
        text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    if (bytes == 0 && trimmed(line).empty()) {
      continue;
    }
    first_line = bytes == 0 ? number : first_line;
    bytes += line.size() + 1;
    if (line.size() > longest_table_line) {
      throw Error(ErrorCode::too_large, fmt::format("line {} is over 1 MiB", number));
    }
    if (bytes > longest_table_line + 1) {
      break;
    }
    const std::string_view content =
        bytes == line.size() + 1 && line.starts_with("\xef\xbb\xbf") ? line.substr(3) : line;
    if (separator == json_lines) {
      json.add_line(content, number);
      check_column_count(json.cells());
    } else if (!parser.add_line(content)) {
      continue;
    }
    bytes = 0;
    const Cells cells = separator == json_lines ? json.cells() : parser.cells();
    if (!std::ranges::all_of(cells, &std::string::empty) && !visit(cells, first_line)) {
      break;
    }
  }
  if (bytes > 0) {
    throw Error(ErrorCode::bad_data,
                fmt::format("line {} opens a quote that is never closed", first_line));
  }
  return json.keys();
}

}  // namespace calotype
