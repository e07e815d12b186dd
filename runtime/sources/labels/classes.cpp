#include "runtime/sources/labels/classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "runtime/base/files/user_text.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/sources/labels/label_texts.h"

namespace calotype {
namespace {

using SetKind = LabelSet::Kind;
using ClassNames = std::vector<std::string>;

/// Finds a class by its name, in either of Unicode's forms.
class ClassFinder {
 public:
  explicit ClassFinder(const ClassNames& classes, bool ignores_case = false) {
    for (int number = 0; number < std::ssize(classes); ++number) {
      const std::string& name = classes[number];
      exact_.emplace(name, number);
      if (const std::optional<double> value = number_in(name)) {
        values_.emplace(*value, number);
      }
      loose_.emplace(composed(name), number);
      // Of "a" and "A", neither is meant by a third spelling.
      if (ignores_case && !folded_.emplace(folded(name), number).second) {
        folded_[folded(name)] = -1;
      }
    }
  }

  /// -1 if there is none.
  [[nodiscard]] int find(const std::string& name, bool may_be_number = false) const {
    const auto in = [](const auto& numbers, const auto& key) {
      const auto found = numbers.find(key);
      return found == numbers.end() ? -1 : found->second;
    };
    const double value = may_be_number ? number_in(name).value_or(HUGE_VAL) : HUGE_VAL;
    for (const int number : {in(exact_, name), in(loose_, composed(name)), in(values_, value),
                             in(folded_, folded(name))}) {
      if (number >= 0) {
        return number;
      }
    }
    return -1;
  }

  [[nodiscard]] bool has_mostly_numbers() const { return 2 * values_.size() > exact_.size(); }
  [[nodiscard]] bool has_numbers_out_of_place() const {
    return has_mostly_numbers() &&
           std::ranges::any_of(values_, [](const auto& each) { return each.first != each.second; });
  }

 private:
  std::map<std::string, int> exact_;
  std::map<std::string, int> loose_;
  std::map<std::string, int> folded_;
  std::map<double, int> values_;
};

bool may_be_number(const Label& label) {
  return label.set->kind == SetKind::numbers || label.set->kind == SetKind::cells;
}

bool means_no_label(const Label& label) {
  return !label.is_folder() && label.set->kind != SetKind::ordered &&
         (is_gap(label.text) || label.text == "-1");
}

/// Whether the two share a class, and some number means different classes. With `only_shared`, that
/// must be the number of a class that both have.
bool disagree(const ClassNames& ours, const ClassNames& theirs, bool only_shared) {
  const ClassFinder finder(theirs);
  bool differ = false;
  bool share_a_class = false;
  for (size_t number = 0; number < ours.size(); ++number) {
    const bool is_shared = finder.find(ours[number]) >= 0;
    const bool is_taken = number < theirs.size();
    share_a_class |= is_shared;
    differ |= (is_shared || (is_taken && !only_shared)) &&
              !(is_taken && composed(theirs[number]) == composed(ours[number]));
  }
  return share_a_class && differ;
}

class ClassNumberer {
 public:
  ClassNumberer(Listing& listing, std::span<const LabelSet* const> sets,
                const SourceOptions& options, const KnownClasses& known)
      : listing_(listing), sets_(sets), options_(options), known_(known) {}

  void number() {
    classes_ = options_.classes.value_or(known_.inherited);
    is_chosen_ = !classes_.empty();
    for (const LabelSet* set : sets_) {
      classes_ = classes_.empty() && set->kind == SetKind::ordered ? set->names : classes_;
    }
    gather_labels();
    are_numbers_ = std::ranges::all_of(labels_, [](const Label& label) {
      return !may_be_number(label) || number_in(label.text) || may_be_gap(label.text);
    });
    const TrainClasses* train = nullptr;
    if (classes_.empty() && options_.class_order == ClassOrder::number) {
      classes_ = named_by_their_numbers();
    }
    if (classes_.empty() && !labels_.empty()) {
      train = take_known_classes();
    }
    const ClassFinder finder(classes_, options_.classes.has_value());
    for (Label& label : labels_) {
      // Among names, a number is a position, even if one class is called "2".
      const bool is_position = are_numbers_ && may_be_number(label) && !finder.has_mostly_numbers();
      label.number = is_position ? -1 : finder.find(label.text, may_be_number(label));
      label.is_new = label.number < 0;
    }
    if (are_numbers_ && !finder.has_numbers_out_of_place()) {
      take_numbers_as_they_are();
    }
    number_new_names(finder.has_mostly_numbers());
    if (train != nullptr) {
      agree_with(*train);
    }
    for (Entry& entry : listing_.entries) {
      if (entry.label && !stays_[entry.source]) {
        const int number = labels_[*entry.label].number;
        entry.label = number < 0 ? std::nullopt : std::optional(number);
      }
    }
    listing_.classes = std::move(classes_);
  }

 private:
  /// Makes each entry's label a position in `labels_`.
  void gather_labels() {
    std::map<std::string, int> by_text;
    const auto position_of = [&](const LabelSet& set, int label) {
      const std::string text =
          set.kind == SetKind::numbers ? std::to_string(label) : set.names[label];
      const auto [found, is_new] = by_text.try_emplace(text, labels_.size());
      if (is_new) {
        labels_.push_back({text, &set, set.lines.empty() ? 0 : set.lines[label]});
      }
      return found->second;
    };
    std::map<std::pair<const LabelSet*, int>, int> positions;
    for (const LabelSet* set : std::set(sets_.begin(), sets_.end())) {
      for (int k = 0; set->kind == SetKind::folders && k < std::ssize(set->names); ++k) {
        positions[{set, k}] = position_of(*set, k);
      }
    }
    for (const LabelSet* set : sets_) {
      // Two of its classes may have one name, as in ImageNet.
      stays_.push_back(set->kind == SetKind::ordered && set->names == classes_);
    }
    auto latest = positions.end();
    for (Entry& entry : listing_.entries) {
      if (!entry.label || stays_[entry.source]) {
        continue;
      }
      const std::pair key(sets_[entry.source], *entry.label);
      if (latest == positions.end() || latest->first != key) {
        latest = positions.find(key);
      }
      if (latest == positions.end()) {
        latest = positions.emplace(key, position_of(*key.first, key.second)).first;
      }
      entry.label = latest->second;
      ++labels_[latest->second].images;
    }
  }

  [[nodiscard]] ClassNames named_by_their_numbers() const {
    ClassNames names;
    for (const Label& label : labels_) {
      if (may_be_number(label) || means_no_label(label)) {
        continue;
      }
      const unsigned number = to_number<unsigned>(label.text).value_or(most_numbered_classes);
      if (number >= most_numbered_classes || (number < names.size() && !names[number].empty())) {
        label.doubt(
            fmt::format("is not a number of its own from 0 to 999,999, as {} needs; give {}",
                        option_words("class_order", "number"), option_words("classes")));
      }
      names.resize(std::max<size_t>(names.size(), number + 1));
      names[number] = label.text;
    }
    for (size_t number = 0; number < names.size(); ++number) {
      names[number] = names[number].empty() ? std::to_string(number) : names[number];
    }
    return names;
  }

  [[nodiscard]] size_t labels_among(const ClassNames& classes) const {
    const ClassFinder finder(classes);
    return std::ranges::count_if(labels_, [&](const Label& label) {
      return !means_no_label(label) && finder.find(label.text, may_be_number(label)) >= 0;
    });
  }

  /// Returns the training set that the numbers must agree with, or null.
  const TrainClasses* take_known_classes() {
    if (labels_among(known_.earlier) > 0) {
      classes_ = known_.earlier;
    }
    const TrainClasses* train = &known_.prepared_train;
    const bool has_names = !are_numbers_ || !std::ranges::all_of(labels_, may_be_number);
    if (train->names.empty() && classes_.empty() && known_.listed_train &&
        (has_names || labels_[0].set->kind == SetKind::cells)) {
      train = &known_.listed_train(!has_names);
    }
    const size_t wanted = labels_.size() - std::ranges::count_if(labels_, means_no_label);
    if (wanted > 0 && labels_among(train->names) == wanted &&
        !disagree(classes_, train->names, false)) {
      classes_ = train->names;
    }
    return has_names ? train : nullptr;
  }

  /// For a split that has classes of its own.
  void agree_with(const TrainClasses& train) {
    const bool is_prepared = &train == &known_.prepared_train;
    if (!disagree(classes_, train.names, !is_prepared)) {
      return;
    }
    if (is_prepared) {
      throw ClassDoubt(
          labels_[0].set->origin,
          fmt::format("its classes would be numbered unlike in {}; give that as {}, or give {}",
                      printable(train.path.native()), option_words("recipe"),
                      option_words("classes")));
    }
    const ClassFinder finder(train.names);
    ClassNames all = train.names;
    std::vector<int> numbers;
    for (const std::string& name : classes_) {
      numbers.push_back(finder.find(name) >= 0 ? finder.find(name) : static_cast<int>(all.size()));
      std::cmp_equal(numbers.back(), all.size()) ? all.push_back(name) : void();
    }
    for (Label& label : labels_) {
      label.number = label.number < 0 ? -1 : numbers[label.number];
    }
    classes_ = std::move(all);
  }

  void take_numbers_as_they_are() {
    std::vector<Label*> numbers;
    for (Label& label : labels_) {
      if (may_be_number(label) && label.is_new) {
        label.is_new = false;
        number_in(label.text) ? numbers.push_back(&label) : void();
      }
    }
    doubt_numbers(numbers, !classes_.empty());
    for (Label* label : numbers) {
      label->number = static_cast<int>(number_in(label->text).value_or(-1));
      if (options_.classes && label->number >= std::ssize(classes_)) {
        refuse_unnamed(*label);
      }
      while (label->number >= std::ssize(classes_)) {
        classes_.push_back(std::to_string(classes_.size()));
      }
    }
  }

  [[noreturn]] static void refuse_unnamed(const Label& label) {
    label.doubt(fmt::format("is not among those of {}; add it there", option_words("classes")));
  }

  void number_new_names(bool are_classes_numbers) {
    std::vector<const Label*> named;
    std::multimap<std::string, Label*> sorted;
    for (Label& label : labels_) {
      const bool is_mark = !label.is_folder() && (may_be_gap(label.text) ||
                                                  (are_classes_numbers && !number_in(label.text)));
      if (!label.is_new) {
        label.number >= 0 ? named.push_back(&label) : void();
      } else if (means_no_label(label) || (options_.classes && (is_mark || label.images == 0))) {
        continue;
      } else if (options_.classes) {
        refuse_unnamed(label);
      } else {
        named.push_back(&label);
        sorted.emplace(composed(label.text), &label);
      }
    }
    if (sorted.empty()) {
      return;
    }
    doubt_names(named, options_.class_order);
    const size_t before = classes_.size();
    for (const auto& [name, label] : sorted) {
      if (classes_.size() == before || classes_.back() != name) {
        classes_.push_back(name);
      }
      label->number = static_cast<int>(classes_.size()) - 1;
    }
    if (const size_t added = classes_.size() - before; is_chosen_) {
      listing_.warnings.push_back(fmt::format(
          "the class {} is not in the other dataset, and gets the new number {}{}",
          printable(classes_[before]), before,
          added > 1
              ? fmt::format("; {} more follow it, up to {}", added - 1, printable(classes_.back()))
              : ""));
    }
  }

  Listing& listing_;
  std::span<const LabelSet* const> sets_;
  const SourceOptions& options_;
  const KnownClasses& known_;
  ClassNames classes_;
  /// Whether the user gave the classes, by name or by a recipe.
  bool is_chosen_ = false;
  /// Whether the labels that may be numbers all are.
  bool are_numbers_ = false;
  std::deque<Label> labels_;
  /// For each source, whether its labels are final already.
  std::vector<bool> stays_;
};

}  // namespace

ClassDoubt::ClassDoubt(std::string_view origin, const std::string& cause)
    : Error(ErrorCode::invalid_argument,
            origin.empty() ? cause : printable(origin) + ": " + cause) {}

void number_classes(Listing& listing, std::span<const LabelSet* const> sets,
                    const SourceOptions& options, const KnownClasses& known) {
  if (options.classes && options.classes->empty()) {
    listing.forget_labels();
  } else {
    ClassNumberer(listing, sets, options, known).number();
  }
}

}  // namespace calotype
