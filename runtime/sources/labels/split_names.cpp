#include "runtime/sources/labels/split_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "runtime/base/files/format.h"
#include "runtime/base/files/user_text.h"
#include "runtime/sources/archives/archive.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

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

/// "train.tar" for "train-00001-of-00008.tar".
std::string without_shard_number(const fs::path& file) {
  std::string name = file.filename();
  const std::string_view word = find_split_word(name);
  const size_t end = name.find('.', word.empty() ? 0 : word.data() - name.data());
  for (size_t k = 1; k < end && k + 1 < name.size(); ++k) {
    if ((name[k] == '-' || name[k] == '_') &&
        std::isdigit(static_cast<unsigned char>(name[k + 1])) != 0) {
      return name.substr(0, k) + name.substr(std::min(end, name.size()));
    }
  }
  return name;
}

/// The path itself, or the files that are its shards.
std::vector<fs::path> found_as(const fs::path& path) {
  std::error_code error;
  const std::string whole = without_shard_number(path);
  if (fs::is_directory(path, error) || (whole == path.filename() && id_of(path)) ||
      split_at_archive(path)) {
    return {path};
  }
  std::set<fs::path> shards;
  for (auto item = path.has_extension() ? fs::directory_iterator(path.parent_path(), error)
                                        : fs::directory_iterator();
       !error && item != fs::directory_iterator(); item.increment(error)) {
    if (without_shard_number(item->path()) == whole) {
      shards.insert(item->path());
    }
  }
  return {shards.begin(), shards.end()};
}

/// The likeliest first.
std::vector<fs::path> train_names_for(fs::path split) {
  split = split.has_filename() ? split : split.parent_path();
  const fs::path parent = split.parent_path();
  std::vector<fs::path> names;
  const auto add = [&](const fs::path& name) {
    if (name != split && name != parent && std::ranges::count(names, name) == 0) {
      names.push_back(name);
    }
  };
  constexpr std::array words = {"train", "training", "Train", "Training", "TRAIN"};
  for (const std::string_view train : words) {
    add(parent / with_word(split.filename(), train));
    add(parent.parent_path() / with_word(parent.filename(), train) /
        with_word(split.filename(), train));
  }
  if (with_word(split.filename(), "train") != split.filename()) {
    add(parent / ("train" + split.extension().native()));
  } else {
    add(parent.parent_path() / with_word(parent.filename(), "train"));
  }
  return names;
}

}  // namespace

std::string split_word_in(std::string_view name) {
  return folded(find_split_word(name));
}

std::vector<fs::path> train_beside(const fs::path& split) {
  std::error_code ignored;
  for (const fs::path& path :
       {fs::absolute(split, ignored).lexically_normal(), fs::canonical(split, ignored)}) {
    // Whatever lies above it, a training set has numbers of its own.
    if (split_word_in((path / "").parent_path().filename().native()).starts_with("train")) {
      break;
    }
    for (const fs::path& name : train_names_for(path)) {
      if (std::vector<fs::path> found = found_as(name); !found.empty()) {
        return found;
      }
    }
  }
  return {};
}

}  // namespace calotype
