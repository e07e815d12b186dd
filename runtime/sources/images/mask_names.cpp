#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "runtime/base/files/file.h"
#include "runtime/base/files/format.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/text.h"
#include "runtime/sources/images/images.h"

namespace calotype {
namespace {

constexpr std::string_view word_starts = "_-. ";
constexpr size_t no_word = std::string_view::npos;

/// With its separator; empty for a stem of one word.
std::string_view last_word(std::string_view stem) {
  const size_t at = stem.find_last_of(word_starts);
  return at == no_word || at == 0 ? "" : stem.substr(at);
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return !std::ranges::search(text, word, [](char a, char b) { return (a | ' ') == b; }).empty();
  });
}

/// car_1 is another picture than car, and not its mask.
bool starts_with_number(std::string_view suffix) {
  const std::string_view word = suffix.substr(1, suffix.find_first_of(word_starts, 1) - 1);
  return word.find_first_not_of("0123456789()") == no_word;
}

/// For each last word, the ending that all the stems with it share. So cat_big_mask, beside
/// dog_mask, belongs to cat_big and never to cat.
std::map<std::string_view, std::string_view> shared_endings(std::span<const std::string> stems) {
  std::map<std::string_view, std::string_view> endings;
  for (const std::string_view stem : stems) {
    std::string_view& shared = endings.try_emplace(last_word(stem), stem).first->second;
    const auto differs =
        std::ranges::mismatch(shared.rbegin(), shared.rend(), stem.rbegin(), stem.rend());
    shared.remove_prefix(shared.rend() - differs.in1);
  }
  return endings;
}

std::string escaped_for_glob(std::string_view text) {
  std::string escaped;
  for (const char each : text) {
    escaped += std::string_view("[*?").find(each) == no_word ? std::string(1, each)
                                                             : fmt::format("[{}]", each);
  }
  return escaped;
}

/// A pattern for the masks with this suffix; empty if they are not files at one depth.
std::string pattern_for(const Images& masks, std::span<const std::string> stems,
                        std::string_view suffix) {
  std::vector<std::string> shared;
  for (int64_t mask = 0; mask < masks.size(); ++mask) {
    if (!stems[mask].ends_with(suffix)) {
      continue;
    }
    const std::filesystem::path path = masks.path(mask);
    std::vector<std::string> parts;
    for (const std::filesystem::path& folder : path.parent_path()) {
      parts.push_back(folder == "/" ? "" : escaped_for_glob(folder.native()));
    }
    parts.push_back(path.extension());
    if (shared.empty() ? !status_of(path) : shared.size() != parts.size()) {
      return "";
    }
    for (size_t k = 0; k < shared.size(); ++k) {
      if (parts[k] != shared[k]) {
        parts[k] = k + 1 < parts.size() ? "*" : ".*";
      }
    }
    shared = std::move(parts);
  }
  shared.back().insert(0, "*" + escaped_for_glob(suffix));
  return fmt::format("{}", fmt::join(shared, "/"));
}

[[noreturn]] void refuse_kinds(const Images& masks, std::span<const std::string> stems,
                               const std::set<std::string_view>& suffixes) {
  Tally kinds;
  std::ranges::for_each(suffixes, [&](std::string_view suffix) { kinds.add(suffix); });
  const auto likely = std::ranges::find_if(
      suffixes, [](std::string_view suffix) { return mentions(suffix, {"label", "mask"}); });
  const std::string_view example = likely == suffixes.end() ? *suffixes.begin() : *likely;
  const std::string pattern = pattern_for(masks, stems, example);
  detail::refuse(printable(fmt::format(
      "the masks are of several kinds: {}; choose one, as {}", kinds.words(),
      pattern.empty() ? fmt::format("a subset() of the masks whose names end in {}", example)
                      : fmt::format("in masks=\"{}\"", pattern))));
}

}  // namespace

std::string stem_of(const Images& images, int64_t position) {
  const std::filesystem::path path = images.path(position);
  return composed((has_image_extension(path.native()) ? path.stem() : path.filename()).native());
}

std::string_view without_image_word(std::string_view stem) {
  // Any other word may tell pictures apart: 0_left must not get 0_right_mask.
  const std::string_view word = last_word(stem);
  const bool is_image_word =
      mentions(word, {"img", "image", "photo", "rgb", "sat", "input", "training", "test"});
  return stem.substr(0, stem.size() - (is_image_word ? word.size() : 0));
}

std::string mask_suffix(const Images& images, const Images& masks, bool drops_image_word) {
  std::unordered_set<std::string> names;
  for (int64_t image = 0; image < images.size(); ++image) {
    const std::string stem = stem_of(images, image);
    names.emplace(drops_image_word ? without_image_word(stem) : std::string_view(stem));
  }
  std::vector<std::string> stems(masks.size());
  for (int64_t mask = 0; mask < masks.size(); ++mask) {
    stems[mask] = stem_of(masks, mask);
  }
  const auto endings = shared_endings(stems);
  std::set<std::string_view> suffixes;
  for (const std::string_view stem : stems) {
    const size_t longest = endings.at(last_word(stem)).size();
    for (std::string_view name = stem; !last_word(name).empty();) {
      name.remove_suffix(last_word(name).size());
      const std::string_view suffix = stem.substr(name.size());
      if (suffix.size() <= longest && !starts_with_number(suffix) &&
          names.contains(std::string(name))) {
        suffixes.insert(suffix);
        break;
      }
    }
  }
  if (suffixes.size() > 1) {
    refuse_kinds(masks, stems, suffixes);
  }
  return std::string(suffixes.empty() ? "" : *suffixes.begin());
}

}  // namespace calotype
