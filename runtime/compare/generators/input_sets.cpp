#include "runtime/compare/generators/input_sets.h"

#include <fmt/core.h>

#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/plan/option_values.h"

namespace calotype::measure {
namespace {

namespace fs = std::filesystem;

/// Each is checked and timed as a case of its own.
constexpr size_t most_pictures = 4;
constexpr size_t most_sets = 64;

bool is_file(const std::string& name) {
  std::error_code unreachable;
  return fs::exists(name, unreachable);
}

}  // namespace

InputSets::InputSets(const Request& request) : sets_(1) {
  for (const std::string& setting : request.generator.inputs) {
    multiply(values_of(setting));
  }
  if (!request.images.empty()) {
    multiply(pictures_in(request.images));
  }
}

void InputSets::multiply(const std::vector<Set>& choices) {
  if (sets_.size() * choices.size() > most_sets) {
    throw OptionError(fmt::format("the values of <input> make more than {} cases", most_sets));
  }
  std::vector<Set> product;
  for (const Set& set : sets_) {
    for (const Set& choice : choices) {
      Set& both = product.emplace_back(set);
      both.inputs.update(choice.inputs);
      both.words += choice.words;
      both.files += choice.files;
    }
  }
  sets_ = std::move(product);
}

std::vector<InputSets::Set> InputSets::values_of(const std::string& setting) {
  const size_t start = setting.find('=') + 1;
  const std::string list = setting.substr(start);
  // A file's name may have a comma.
  if (start == 0 || list.find(',') == std::string::npos || is_file(list)) {
    return {{given_.inputs_of({setting})}};
  }
  std::vector<Set> choices;
  for (const std::string_view item : split(list, ',')) {
    const std::string value(item);
    const std::string one = setting.substr(0, start) + value;
    choices.push_back({given_.inputs_of({one}), ", " + one, is_file(value) ? one + ";" : ""});
  }
  return choices;
}

std::vector<InputSets::Set> InputSets::pictures_in(const fs::path& folder) {
  const Photos photos = load_photos(folder, Color::rgb, most_pictures);
  skipped_ = photos.skipped;
  notes_.push_back(fmt::format("The cases are {} of {} in {}.", photos.paths.size(),
                               counted(photos.found, "picture"), printable(folder.native())));
  std::vector<Set> choices;
  for (size_t k = 0; k < photos.paths.size(); ++k) {
    const fs::path& path = photos.paths[k];
    const std::string name = path.lexically_relative(folder);
    // The service gives "*" to the first buffer input.
    const Json inputs = {
        {"*", given_.picture(*photos.chosen.open(photos.chosen.entries[k]), path)}};
    choices.push_back({inputs, ", " + name, name});
  }
  return choices;
}

Json InputSets::json() const {
  Json list = Json::array();
  for (const Set& set : sets_) {
    list.push_back(set.inputs);
  }
  return list;
}

void InputSets::describe(size_t set, Subject& subject) const {
  const std::string words = printable(sets_[set].words);
  subject.series += words;
  subject.title += words;
  if (!sets_[set].files.empty()) {
    subject.shape["files"] = printable(sets_[set].files);
  }
}

}  // namespace calotype::measure
