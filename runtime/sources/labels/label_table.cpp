#include "runtime/sources/labels/label_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "runtime/base/files/user_text.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/sources/labels/label_texts.h"
#include "runtime/sources/labels/table_lines.h"

namespace calotype {
namespace {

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
        classes_(options.classes),
        table_(listing, text, options),
        found_(listing.entries.size()),
        set_{LabelSet::Kind::cells, {}, options.labels} {}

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
    refuse_cases("images with conflicting lines", conflicts_,
                 "keep one line for each, or take captions with columns= of ct.Images");
    keep_listed_entries();
    return std::move(set_);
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
    require_unicode(label_in(cells), line);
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
    const auto [text, is_new] = text_numbers_.try_emplace(label, set_.names.size());
    if (is_new) {
      set_.names.push_back(label);
      set_.lines.push_back(line);
    }
    Found& found = found_[entry];
    if (found.line == 0) {
      found = {static_cast<uint32_t>(line), text->second};
    } else if (found.text != text->second &&
               (!number_in(label) || number_in(label) != number_in(set_.names[found.text]))) {
      conflicts_.add_described([&] {
        return fmt::format("{} is '{}' on line {} and '{}' on line {}", printable(name),
                           printable(set_.names[found.text]), found.line, printable(label), line);
      });
    }
  }

  [[nodiscard]] bool means_none(const std::string& text) const {
    return (is_gap(text) || text == "-1") &&
           (!classes_ || std::ranges::count(*classes_, text) == 0);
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
      if (found_[k].line > 0) {
        entry.label = found_[k].text;
        means_none(set_.names[found_[k].text]) ? blank.add(entry.path) : void();
      }
      entries[kept++] = std::move(entry);
    }
    entries.resize(kept);
    table_.warn("images without a line, which are left out", unlisted);
    table_.warn("images whose label is empty or -1", blank);
  }

  Listing& listing_;
  const std::optional<std::vector<std::string>>& classes_;
  TableLines table_;
  /// For each entry.
  std::vector<Found> found_;
  LabelSet set_;
  /// The position of each of its names.
  std::map<std::string, uint32_t> text_numbers_;
  Tally conflicts_;
};

}  // namespace

LabelSet label_by_text(Listing& listing, std::string_view text, const SourceOptions& options) {
  return TableLabeller(listing, text, options).label();
}

}  // namespace calotype
