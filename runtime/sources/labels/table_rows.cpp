#include "runtime/sources/labels/table_rows.h"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <vector>

#include "calotype/core/error.h"
#include "calotype/io/format.h"
#include "runtime/core/interruption.h"
#include "runtime/core/text.h"
#include "runtime/io/user_text.h"

namespace calotype {
namespace {

constexpr size_t longest_table_line = 1 << 20;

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

class RowParser {
 public:
  explicit RowParser(char separator) : separator_(separator) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, is_spaced() ? ' ' : separator);
    csv_set_blk_size(&parser_, 64 << 10);
  }
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  ~RowParser() { csv_free(&parser_); }

  /// Whether the line ends a row. A quoted cell may run on over several.
  bool add_line(std::string_view text) {
    if (std::exchange(has_row_, false)) {
      cells_.clear();
    }
    line_.assign(text).push_back('\n');
    if (is_spaced()) {
      std::ranges::replace(line_, '\t', ' ');
    }
    if (csv_parse(&parser_, line_.data(), line_.size(), add_cell, end_row, this) != line_.size() ||
        is_out_of_memory_) {
      throw std::bad_alloc();
    }
    if (cells_.size() > most_table_columns) {
      throw Error(ErrorCode::too_large, "has over 10,000 columns");
    }
    if (has_row_ && separator_ == two_cells) {
      join_into_two(cells_);
    }
    return has_row_;
  }

  [[nodiscard]] Cells cells() const { return cells_; }

 private:
  [[nodiscard]] bool is_spaced() const { return separator_ == ' ' || separator_ == two_cells; }

  static void add_cell(void* bytes, size_t size, void* data) {
    auto& self = *static_cast<RowParser*>(data);
    const std::string_view cell = trimmed({static_cast<const char*>(bytes), size});
    try {
      if ((!cell.empty() || !self.is_spaced()) && self.cells_.size() <= most_table_columns) {
        self.cells_.emplace_back(cell);
      }
    } catch (const std::bad_alloc&) {
      self.is_out_of_memory_ = true;
    }
  }

  static void end_row(int /*character*/, void* data) {
    static_cast<RowParser*>(data)->has_row_ = true;
  }

  char separator_;
  csv_parser parser_{};
  std::string line_;
  std::vector<std::string> cells_;
  bool has_row_ = false;
  bool is_out_of_memory_ = false;
};

}  // namespace

void for_each_table_row(std::string_view text, char separator,
                        FunctionRef<bool(Cells, size_t)> visit) {
  RowParser parser(separator);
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
    if (parser.add_line(
            bytes == line.size() + 1 && line.starts_with("\xef\xbb\xbf") ? line.substr(3) : line)) {
      bytes = 0;
      if (!std::ranges::all_of(parser.cells(), &std::string::empty) &&
          !visit(parser.cells(), first_line)) {
        return;
      }
    }
  }
  if (bytes > 0) {
    throw Error(ErrorCode::bad_data,
                fmt::format("line {} opens a quote that is never closed", first_line));
  }
}

}  // namespace calotype
