#include "runtime/sources/labels/label_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <sstream>
#include "runtime/core/option_error.h"
#include "runtime/core/text.h"
#include "runtime/io/failures.h"
#include "runtime/io/user_text.h"
#include "runtime/sources/labels/table_layout.h"
#include "runtime/sources/labels/table_rows.h"

namespace calotype {
namespace {

constexpr size_t largest_table_mebibytes = 256;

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
      : listing_(listing),
        text_(text),
        options_(options),
        names_(listing, false),
        layout_(find_table_layout(text, names_, options)) {}

  LabelSet label() {
    // Lines for "test/1.jpg" are not about the source "train", unless the table has only such
    // lines.
    read_lines(false);
    if (std::ranges::count(found_, 0, &Found::line) == std::ssize(found_) &&
        ambiguous_.count() == 0) {
      read_lines(true);
      warn("names with a folder that the source does not have, which is ignored", elsewhere_);
    }
    refuse("names that fit several images", ambiguous_,
           "add their folders or extensions, or name one folder as the source");
    refuse("images with conflicting lines", conflicts_, "keep one line for each");
    LabelSet set = read_numbers() ? LabelSet() : named_classes();
    keep_listed_entries();
    warn("names without an image in the source", missing_);
    return set;
  }

 private:
  struct Found {
    /// 0 for an image that the table does not list.
    uint32_t line = 0;
    /// Among the texts.
    uint32_t text = 0;
  };

  void read_lines(bool takes_other_folders) {
    found_.assign(listing_.entries.size(), {});
    missing_ = {};
    for_each_table_row(text_, layout_.separator, [&](Cells cells, size_t line) {
      if (line >= layout_.first_line && layout_.name_column < cells.size() &&
          !cells[layout_.name_column].empty() && !std::ranges::equal(cells, layout_.heading)) {
        read_line(cells, line, takes_other_folders);
      }
      return true;
    });
  }

  void read_line(Cells cells, size_t line, bool takes_other_folders) {
    const std::string& name = cells[layout_.name_column];
    const std::string label = layout_.label_column < cells.size()
                                  ? without_boxes(composed(cells[layout_.label_column]))
                                  : "";
    if (name.find('\n') != std::string::npos || label.find('\n') != std::string::npos) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("line {} opens a quote that it does not close", line));
    }
    const NameIndex::Match match = names_.find(name);
    const auto path_of = [&](size_t entry) {
      return printable(listing_.path_of(listing_.entries[entry]).native());
    };
    if (match.kind == NameIndex::Match::Kind::none ||
        (match.is_elsewhere && !takes_other_folders)) {
      if (!cells[0].starts_with('#')) {
        missing_.add(name);
      }
      return;
    }
    if (match.is_elsewhere) {
      const std::filesystem::path source =
          listing_.sources[listing_.entries[match.entry].source].path / "";
      const std::filesystem::path folder =
          std::filesystem::path(clean_member_name(name)).parent_path();
      if (elsewhere_.count() == 0 && !folder.empty() && id_of(source / ".." / folder)) {
        throw Error(ErrorCode::bad_data,
                    fmt::format("its names, such as {}, are of another folder than {}",
                                printable(name), printable(source.native())));
      }
      elsewhere_.add(name);
    }
    if (match.kind == NameIndex::Match::Kind::several) {
      ambiguous_.add_described([&] {
        return fmt::format("{} is {} or {}", printable(name), path_of(match.entry),
                           path_of(match.rival));
      });
      return;
    }
    const size_t width =
        std::max({layout_.name_column + 1, layout_.label_column + 1, layout_.heading.size()});
    if (layout_.has_two_columns && cells.size() > width &&
        !std::ranges::all_of(cells.subspan(width), &std::string::empty)) {
      detail::refuse(
          fmt::format("line {} has more cells than the others; put its label in quotes, or give {}",
                      line, option_words("label_column")));
    }
    const auto [text, is_new] = text_numbers_.try_emplace(label, texts_.size());
    if (is_new) {
      texts_.push_back(&text->first);
    }
    Found& found = found_[match.entry];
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
    warn("labels that differ only in letter case, and so are separate classes", alike);
    warn("labels that look like gaps, but become classes; an empty cell means no label", gaps);
    if (set.names.size() > 2 * (words.count() + gaps.count())) {
      warn("labels that are no whole numbers, so that all the labels are numbered as texts", words);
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
    warn("images without a line, which are left out", unlisted);
    warn("images whose label is empty, which get -1", blank);
  }

  static void refuse(std::string_view what, const Tally& cases, std::string_view remedy) {
    if (cases.count() > 0) {
      throw Error(ErrorCode::bad_data, fmt::format("{}: {}; {}", what, cases.words(), remedy));
    }
  }

  void warn(std::string_view what, const Tally& cases) const {
    if (cases.count() > 0) {
      listing_.warnings.push_back(
          fmt::format("{}: {}: {}", printable(options_.labels.native()), what, cases.words()));
    }
  }

  Listing& listing_;
  std::string_view text_;
  const SourceOptions& options_;
  NameIndex names_;
  TableLayout layout_;
  /// For each entry.
  std::vector<Found> found_;
  /// The labels as they are written, and the number of each.
  std::map<std::string, uint32_t> text_numbers_;
  std::vector<const std::string*> texts_;
  std::vector<int> labels_;
  Tally missing_;
  Tally elsewhere_;
  Tally ambiguous_;
  Tally conflicts_;
};

}  // namespace

LabelSet label_by_text(Listing& listing, std::string_view text, const SourceOptions& options) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(ErrorCode::bad_data, "is not a table in text; save it as CSV");
  }
  return TableLabeller(listing, text, options).label();
}

LabelSet label_by_table(Listing& listing, const SourceOptions& options) {
  const std::filesystem::path& table = options.labels;
  const bool is_member = split_at_archive(table).has_value();
  std::string text =
      is_member ? read_file_in_archive(table)
                : read_user_text(table == "-" ? "/dev/stdin" : table, largest_table_mebibytes);
  try {
    text = is_member ? decode_user_text(text) : std::move(text);
    if (std::string converted = is_utf8(text) ? "" : from_windows_1252(text); !converted.empty()) {
      text = std::move(converted);
    }
    return label_by_text(listing, text, options);
  } catch (const Error& error) {
    rethrow_about(error, table.native());
  }
}

}  // namespace calotype
