#include "runtime/sources/labels/split_names.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "runtime/io/user_text.h"

namespace calotype {
namespace {

/// A view into `name`. Words end at anything but a letter, and before a capital as in "trainA".
std::string_view find_split_word(std::string_view name) {
  constexpr auto words = std::to_array<std::string_view>(
      {"train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"});
  const auto at = [&](size_t k) { return static_cast<unsigned char>(name[k]); };
  for (size_t start = 0, end = 0; start < name.size(); start = std::max(end, start + 1)) {
    for (end = start; end < name.size() && (at(end) > 127 || std::isalpha(at(end)) != 0); ++end) {
      if (end > start && std::isupper(at(end)) != 0 && std::islower(at(end - 1)) != 0) {
        break;
      }
    }
    if (std::ranges::count(words, folded(name.substr(start, end - start))) > 0) {
      return name.substr(start, end - start);
    }
  }
  return {};
}

std::string with_word(const std::string& name, std::string_view train) {
  const std::string_view word = find_split_word(name);
  return word.empty() || folded(word).starts_with("train")
             ? name
             : std::string(name).replace(word.data() - name.data(), word.size(), train);
}

}  // namespace

std::string split_word_in(std::string_view name) {
  return folded(find_split_word(name));
}

std::vector<std::filesystem::path> train_paths_beside(const std::filesystem::path& path) {
  std::filesystem::path full = std::filesystem::absolute(path).lexically_normal();
  full = full.has_filename() ? full : full.parent_path();
  const std::filesystem::path parent = full.parent_path();
  std::vector<std::filesystem::path> paths;
  for (const std::string_view train : {"train", "training", "Train", "Training", "TRAIN"}) {
    const std::string name = with_word(full.filename(), train);
    for (const auto& folder :
         {parent, parent.parent_path() / with_word(parent.filename(), train)}) {
      if (folder / name != full && std::ranges::count(paths, folder / name) == 0) {
        paths.push_back(folder / name);
      }
    }
  }
  return paths;
}

}  // namespace calotype
