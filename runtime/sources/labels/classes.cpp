#include "runtime/sources/labels/classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runtime/core/option_error.h"
#include "runtime/core/text.h"
#include "runtime/io/user_text.h"

namespace calotype {
namespace {

/// Empty for a file outside the first-level folders.
std::string_view class_folder_of(const Listing& listing, const Entry& entry) {
  const Source& source = listing.sources[entry.source];
  if (entry.is_missing || source.has_own_labels) {
    return {};
  }
  const std::string_view path = entry.path.substr(source.wrapper);
  return path.substr(0, path.find('/') == std::string_view::npos ? 0 : path.find('/'));
}

void number_by_name(std::map<std::string_view, int>& labels, LabelSet& set) {
  for (auto& [name, label] : labels) {
    const unsigned number = to_number<unsigned>(name).value_or(most_numbered_classes);
    if (number >= most_numbered_classes) {
      detail::refuse(fmt::format("{} needs class folders named 0 to 999999, but one is named {}",
                                 option_words("class_order", "number"), printable(name)));
    }
    set.names.resize(std::max<size_t>(set.names.size(), number + 1));
    if (!set.names[number].empty()) {
      detail::refuse(
          fmt::format("the class folders {} and {} have the same number", set.names[number], name));
    }
    label = static_cast<int>(number);
    set.names[number] = name;
  }
  for (size_t number = 0; number < set.names.size(); ++number) {
    set.names[number] = set.names[number].empty() ? std::to_string(number) : set.names[number];
  }
}

/// Such a set's labels stay as they are, so that two classes may have one name, as in ImageNet. The
/// first set with an order of its own gives the classes, if there are none yet.
std::set<const LabelSet*> sets_that_stay(std::span<const LabelSet* const> sets,
                                         std::vector<std::string>& classes) {
  std::set<const LabelSet*> unchanged;
  for (const LabelSet* set : std::set(sets.begin(), sets.end())) {
    if (set->names.empty()) {
      unchanged.insert(set);
    }
  }
  for (const LabelSet* set : sets) {
    classes = classes.empty() && set->keeps_order ? set->names : classes;
    if (!unchanged.contains(set) && set->names == classes) {
      unchanged.insert(set);
    }
  }
  return unchanged;
}

}  // namespace

LabelSet label_by_folders(Listing& listing, ClassOrder order) {
  std::map<std::string_view, int> labels;
  for (const Entry& entry : listing.entries) {
    labels.try_emplace(class_folder_of(listing, entry));
  }
  labels.erase("");
  LabelSet set{.keeps_order = order == ClassOrder::number};
  if (set.keeps_order) {
    number_by_name(labels, set);
  } else {
    for (auto& [name, label] : labels) {
      label = static_cast<int>(set.names.size());
      set.names.emplace_back(name);
    }
  }
  for (Entry& entry : listing.entries) {
    if (const std::string_view folder = class_folder_of(listing, entry); !folder.empty()) {
      entry.label = labels.at(folder);
    }
  }
  return set;
}

void number_classes(Listing& listing, std::span<const LabelSet* const> sets,
                    const std::vector<std::string>& given) {
  std::vector<std::string>& classes = listing.classes;
  classes = given;
  const std::set<const LabelSet*> unchanged = sets_that_stay(sets, classes);
  std::set<std::string_view> used;
  for (const Entry& entry : listing.entries) {
    const LabelSet* set = sets[entry.source];
    if (entry.label && !unchanged.contains(set)) {
      used.insert(set->names[*entry.label]);
    }
    while (entry.label >= std::ssize(classes) && set->names.empty()) {
      classes.push_back(std::to_string(classes.size()));
    }
  }
  std::map<std::string, int, std::less<>> labels;
  for (size_t label = 0; label < classes.size() && !used.empty(); ++label) {
    labels.emplace(classes[label], label);
  }
  for (const std::string_view name : used) {
    if (labels.emplace(name, classes.size()).second) {
      classes.emplace_back(name);
    }
  }
  for (Entry& entry : listing.entries) {
    if (const LabelSet* set = sets[entry.source]; entry.label && !unchanged.contains(set)) {
      entry.label = labels.find(set->names[*entry.label])->second;
    }
  }
  if (const size_t added = classes.size() - given.size(); !given.empty() && added > 0) {
    listing.warnings.push_back(fmt::format(
        "the class {} is not in the other dataset, and gets the new number {}{}",
        printable(classes[given.size()]), given.size(),
        added > 1
            ? fmt::format("; {} more follow it, up to {}", added - 1, printable(classes.back()))
            : ""));
  }
}

void warn_of_class_folders(Listing& listing, std::span<const std::filesystem::path> folders) {
  const std::vector<std::string>& classes = listing.classes;
  if (classes.empty()) {
    return;
  }
  const auto number_of = [](const std::string& name) { return to_number<unsigned>(name); };
  const bool are_numbers =
      std::ranges::all_of(classes, [&](auto& name) { return number_of(name).has_value(); });
  const std::set<std::string_view> known(classes.begin(), classes.end());
  Tally empty;
  for (const std::filesystem::path& folder : folders) {
    if (const std::string name = folder.filename();
        !known.contains(name) && name < classes.back()) {
      empty.add(folder.native());
    }
  }
  if (empty.count() > 0) {
    listing.warnings.push_back(fmt::format(
        "a folder that holds no images is no class, so the classes after it get lower numbers: {}; "
        "{}",
        empty.words(),
        are_numbers ? option_words("class_order", "number") + " takes each folder's own number"
                    : option_words("recipe") + " in prep keeps the numbers of another dataset"));
  } else if (const auto first = std::ranges::is_sorted_until(classes, {}, number_of);
             are_numbers && first != classes.end()) {
    listing.warnings.push_back(
        fmt::format("classes are numbered in the order of their names as text, so the folder {} "
                    "gets the label {}; {} "
                    "takes each folder's own number",
                    *first, first - classes.begin(), option_words("class_order", "number")));
  }
  std::set<std::string> forms;
  for (const std::string& name : classes) {
    if (!forms.insert(composed(name)).second) {
      listing.warnings.push_back(
          fmt::format("two class folders are named {}, in Unicode's two forms, and are two "
                      "classes; move the images into one",
                      printable(name)));
    }
  }
}

}  // namespace calotype
