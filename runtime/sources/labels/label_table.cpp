#include "runtime/sources/labels/label_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <sstream>

#include "runtime/core/option_error.h"
#include "runtime/core/text.h"
#include "runtime/io/user_text.h"
#include "runtime/sources/labels/table_lines.h"

namespace calotype {
namespace {

/// pandas writes 3 as "3.0" if a column has gaps, and a German spreadsheet as "3,0".
std::optional<double> number_in(std::string text) {
  // "1,000" may be a thousand.
  if (text.size() > 4 && (text[text.size() - 4] == ',' || text[text.size() - 4] == '.')) {
    return std::nullopt;
  }
  std::ranges::replace(text, ',', '.');
  const std::optional<double> number = to_number<double>(text);
  return number && std::isfinite(*number) && text.find_first_of("eE") == std::string::npos
             ? number
             : std::nullopt;
}

/// How R, pandas, databases and spreadsheets write a missing number.
bool is_gap(const std::string& text) {
  constexpr auto gaps =
      std::to_array<std::string_view>({"", "na", "n/a", "#n/a", "<na>", "nan", "null"});
  return std::ranges::count(gaps, folded(text)) > 0;
}

/// "n01751748 1 49 499 272", as Kaggle's ImageNet has it, is a class with a box. Of several boxes,
/// all must have one class.
std::string without_boxes(const std::string& label) {
  if (std::ranges::count(label, ' ') % 5 != 4) {
    return label;
  }
  std::istringstream words(label);
  std::string first;
  size_t count = 0;
  for (std::string word; words >> word; ++count) {
    first = count == 0 ? word : first;
    if (count % 5 == 0 ? word != first || number_in(word) : !to_number<double>(word)) {
      return label;
    }
  }
  return first;
}

class TableLabeller {
 public:
  TableLabeller(Listing& listing, std::string_view text, const SourceOptions& options)
      : listing_(listing), table_(listing, text, options), found_(listing.entries.size()) {}

  LabelSet label() {
    table_.for_each(
        [&](Cells cells, size_t line) {
          const TableLayout& layout = table_.layout();
          if (layout.separator != json_lines &&
              label_in(cells).find('\n') != std::string_view::npos &&
              layout.name_column < cells.size() && !cells[layout.name_column].empty()) {
            refuse_open_quote(line);
          }
        },
        [&](size_t entry, Cells cells, size_t line) { read_line(entry, cells, line); });
    refuse_cases("images with conflicting lines", conflicts_, "keep one line for each");
    LabelSet set = read_numbers() ? LabelSet() : named_classes();
    keep_listed_entries();
    return set;
  }

 private:
  struct Found {
    /// 0 for an image that the table does not list.
    uint32_t line = 0;
    /// Among the texts.
    uint32_t text = 0;
  };

  [[nodiscard]] std::string_view label_in(Cells cells) const {
    const size_t column = table_.layout().label_column;
    return column < cells.size() ? cells[column] : std::string_view();
  }

  void read_line(size_t entry, Cells cells, size_t line) {
    const TableLayout& layout = table_.layout();
    const std::string& name = cells[layout.name_column];
    const std::string label = without_boxes(composed(label_in(cells)));
    if (layout.separator == json_lines && (label.starts_with('[') || label.starts_with('{'))) {
      detail::refuse(
          fmt::format("the label on line {} is not one number or text; ct.Images takes such "
                      "targets with columns=",
                      line));
    }
    const size_t width =
        std::max({layout.name_column + 1, layout.label_column + 1, layout.heading.size()});
    if (layout.has_two_columns && cells.size() > width &&
        !std::ranges::all_of(cells.subspan(width), &std::string::empty)) {
      detail::refuse(
          fmt::format("line {} has more cells than the others; put its label in quotes, or give {}",
                      line, option_words("label_column")));
    }
    const auto [text, is_new] = text_numbers_.try_emplace(label, texts_.size());
    if (is_new) {
      texts_.push_back(&text->first);
    }
    Found& found = found_[entry];
    if (found.line == 0) {
      found = {static_cast<uint32_t>(line), text->second};
    } else if (found.text != text->second &&
               (!number_in(label) || number_in(label) != number_in(*texts_[found.text]))) {
      conflicts_.add_described([&] {
        return fmt::format("{} is '{}' on line {} and '{}' on line {}", printable(name),
                           printable(*texts_[found.text]), found.line, printable(label), line);
      });
    }
  }

  /// False if some label is a word.
  bool read_numbers() {
    if (!std::ranges::all_of(
            texts_, [](const std::string* text) { return number_in(*text) || is_gap(*text); })) {
      return false;
    }
    for (const std::string* text : texts_) {
      const double number = number_in(*text).value_or(-1);
      if (number != std::floor(number) || number < -1 || number >= most_numbered_classes) {
        throw Error(
            ErrorCode::bad_data,
            fmt::format(
                "the label {} is not a whole number from -1 to 999,999; put a letter before "
                "such codes to have them numbered in order",
                printable(*text)));
      }
      labels_.push_back(static_cast<int>(number));
    }
    return true;
  }

  LabelSet named_classes() {
    LabelSet set;
    std::map<std::string, const std::string*> spellings;
    Tally alike;
    Tally words;
    Tally gaps;
    for (const std::string* text : texts_) {
      const bool is_class = !text->empty() && *text != "-1";
      labels_.push_back(is_class ? static_cast<int>(set.names.size()) : -1);
      if (is_class) {
        set.names.push_back(*text);
        if (!number_in(*text)) {
          (is_gap(*text) ? gaps : words).add(*text);
        }
      }
      // A dataset of letters does have both "a" and "A".
      if (const auto first = spellings.emplace(folded(*text), text);
          !first.second && text->size() > utf8_length(*text)) {
        alike.add(*first.first->second + " and " + *text);
      }
    }
    table_.warn("labels that differ only in letter case, and so are separate classes", alike);
    table_.warn("labels that look like gaps, but become classes; an empty cell means no label",
                gaps);
    if (set.names.size() > 2 * (words.count() + gaps.count())) {
      table_.warn("labels that are no whole numbers, so that all the labels are numbered as texts",
                  words);
    }
    return set;
  }

  void keep_listed_entries() {
    std::vector<Entry>& entries = listing_.entries;
    Tally unlisted;
    Tally blank;
    size_t kept = 0;
    for (size_t k = 0; k < entries.size(); ++k) {
      Entry entry = std::move(entries[k]);
      entry.label = std::nullopt;
      if (found_[k].line == 0 && !entry.path.ends_with('/')) {
        unlisted.add(entry.path);
        continue;
      }
      if (found_[k].line > 0 && labels_[found_[k].text] >= 0) {
        entry.label = labels_[found_[k].text];
      } else if (found_[k].line > 0 && is_gap(*texts_[found_[k].text])) {
        blank.add(entry.path);
      }
      entries[kept++] = std::move(entry);
    }
    entries.resize(kept);
    table_.warn("images without a line, which are left out", unlisted);
    table_.warn("images whose label is empty, which get -1", blank);
  }

  Listing& listing_;
  TableLines table_;
  /// For each entry.
  std::vector<Found> found_;
  /// The labels as they are written, and the number of each.
  std::map<std::string, uint32_t> text_numbers_;
  std::vector<const std::string*> texts_;
  std::vector<int> labels_;
  Tally conflicts_;
};

}  // namespace

LabelSet label_by_text(Listing& listing, std::string_view text, const SourceOptions& options) {
  return TableLabeller(listing, text, options).label();
}

}  // namespace calotype
