#include "runtime/sources/labels/label_texts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "runtime/base/files/user_text.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

using Labels = std::span<const Label* const>;

std::string or_targets(const Label& label) {
  return fmt::format("ct.Images takes such targets with {}=, or {} names the classes",
                     label.set->origin.empty() ? "targets" : "columns", option_words("classes"));
}

std::vector<std::string_view> words_in(std::string_view text) {
  constexpr std::string_view between = " ,;|+[]'\"";
  std::vector<std::string_view> words;
  for (size_t start = 0; (start = text.find_first_not_of(between, start)) < text.size();) {
    words.push_back(text.substr(start, text.find_first_of(between, start) - start));
    start += words.back().size();
  }
  return words;
}

void doubt_letter_case(Labels labels) {
  std::map<std::string, const Label*> spellings;
  for (const Label* label : labels) {
    const std::string_view text = label->text;
    const std::string key = folded(text.substr(0, text.find_last_not_of('.') + 1));
    const Label* other = spellings.emplace(key, label).first->second;
    if ((label->is_new || other->is_new) && composed(other->text) != composed(label->text)) {
      label->doubt(
          fmt::format("differs from '{}' only in case or form; {} names one of them, or both",
                      printable(other->text), option_words("classes")));
    }
  }
}

/// One "?" would have all the numbers sorted as texts.
void doubt_marks(Labels labels, bool are_mostly_numbers) {
  for (const Label* label : labels) {
    const std::string& text = label->text;
    const bool is_formula_error =
        text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'));
    if (label->is_new && !label->is_folder() &&
        (is_formula_error || may_be_gap(text) || (are_mostly_numbers && !number_in(text)))) {
      label->doubt(fmt::format("may be a class, or mean no label; empty it, or give {}",
                               option_words("classes")));
    }
  }
}

void doubt_order(Labels labels) {
  std::map<std::string_view, const Label*> by_text;
  for (const Label* label : labels) {
    if (to_number<unsigned>(label->text)) {
      by_text.emplace(label->text, label);
    }
  }
  const auto first = std::ranges::is_sorted_until(
      by_text, {}, [](const auto& each) { return to_number<unsigned>(each.first); });
  if (first != by_text.end()) {
    first->second->doubt(
        fmt::format("sorts after '{}' as text; {} takes each one's own number, and {} sorts as "
                    "ImageFolder does",
                    std::prev(first)->first, option_words("class_order", "number"),
                    option_words("class_order", "name")));
  }
}

/// "rust scab" beside "rust" and "scab". One "baseball bat" among many classes is a class.
void doubt_several_labels(Labels labels, size_t images) {
  std::set<std::string_view> alone;
  std::set<std::string_view> all;
  for (const Label* label : labels) {
    const std::vector<std::string_view> words = words_in(label->text);
    all.insert(words.begin(), words.end());
    alone.insert(words.size() == 1 ? words[0] : "");
  }
  std::vector<const Label*> joined;
  size_t joined_images = 0;
  for (const Label* label : labels) {
    const std::vector<std::string_view> words = words_in(label->text);
    const bool has_known_words =
        labels.size() > 4 * all.size() ||
        std::ranges::all_of(words, [&](auto w) { return alone.contains(w); });
    if (words.size() > 1 && has_known_words) {
      joined.push_back(label);
      joined_images += label->images;
    }
  }
  if (joined_images * (joined.size() > 1 ? 50 : 4) > images) {
    joined[0]->doubt("looks like several labels; " + or_targets(*joined[0]));
  }
}

void doubt_captions(Labels labels, size_t images) {
  size_t words = 0;
  for (const Label* label : labels) {
    words += words_in(label->text).size();
  }
  const size_t count = labels.size();
  if ((count >= 3 && 2 * count > images && words >= 3 * count) ||
      (count >= 100 && 10 * count > 9 * images)) {
    labels[0]->doubt(fmt::format("is one of {} for {} images, like a caption; {}", count, images,
                                 or_targets(*labels[0])));
  }
}

}  // namespace

void Label::doubt(const std::string& cause) const {
  const std::string shown = printable(text.substr(0, 60));
  throw ClassDoubt(set->origin,
                   fmt::format("the {} '{}'{} {}", is_folder() ? "folder" : "label", shown,
                               line > 0 ? fmt::format(" on line {}", line) : "", cause));
}

std::optional<double> number_in(std::string_view text) {
  std::string plain(text.substr(text.starts_with('+') ? 1 : 0));
  std::ranges::replace(plain, ',', '.');
  const std::optional<double> number = to_number<double>(plain);
  // "1e5" is more likely a code.
  const bool is_code = plain.find_first_of("eE") != std::string::npos &&
                       plain.find_first_of(".+-") == std::string::npos;
  return number && std::isfinite(*number) && !is_code ? number : std::nullopt;
}

bool is_gap(std::string_view text) {
  constexpr auto gaps = std::to_array<std::string_view>({"", "n/a", "#n/a", "<na>", "nan"});
  return text.size() <= 4 && std::ranges::count(gaps, folded(text)) > 0;
}

bool may_be_gap(std::string_view text) {
  return is_gap(text) || text == "NA" || text == "NULL" || text == "null" || text == "\\N";
}

void doubt_numbers(Labels labels, bool has_known_classes) {
  const auto has_no_mark = [](const Label* label) {
    return label->text.find_first_of(".,") == std::string::npos;
  };
  const bool has_plain_numbers = std::ranges::any_of(labels, has_no_mark);
  std::map<double, const Label*> values;
  for (const Label* label : labels) {
    const double number = number_in(label->text).value_or(0);
    if (number != std::floor(number)) {
      label->doubt("is no whole number; " + or_targets(*label));
    }
    // A Python list has its own limit.
    if (number < -1 || (number >= most_numbered_classes && !label->set->origin.empty())) {
      label->doubt("is not from -1 to 999,999; " + or_targets(*label));
    }
    // It may mark thousands, or part two labels.
    if (has_plain_numbers && !has_no_mark(label) &&
        (label->text.find(',') != std::string::npos ||
         label->text.find('.') + 4 == label->text.size())) {
      label->doubt(
          fmt::format("may not be {}, since other labels have no decimals; correct it, or give {}",
                      number, option_words("classes")));
    }
    values.emplace(number, label);
  }
  if (!has_known_classes && values.size() == 2 && values.contains(-1) && values.contains(1)) {
    values[-1]->doubt(fmt::format(
        "may be a class beside 1, or mean no label; give {} with -1 and 1, or with 0 and 1",
        option_words("classes")));
  }
}

void doubt_names(Labels labels, ClassOrder order) {
  doubt_letter_case(labels);
  const auto numbers = static_cast<size_t>(
      std::ranges::count_if(labels, [](const Label* l) { return number_in(l->text).has_value(); }));
  const size_t words = labels.size() - numbers;
  const bool are_mostly_numbers = numbers >= 2 && (words <= 2 || numbers > 3 * words);
  doubt_marks(labels, are_mostly_numbers);
  if (!std::ranges::all_of(labels, &Label::is_new)) {
    return;
  }
  if (are_mostly_numbers && order == ClassOrder::unset) {
    doubt_order(labels);
  }
  size_t images = 0;
  for (const Label* label : labels) {
    images += label->images;
  }
  if (std::ranges::none_of(labels, &Label::is_folder)) {
    doubt_several_labels(labels, images);
    doubt_captions(labels, images);
  }
}

}  // namespace calotype
