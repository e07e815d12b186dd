#include "runtime/sources/labels/class_folders.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "runtime/base/files/user_text.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/sources/labels/split_names.h"

namespace calotype {
namespace {

/// Images by their folder, which ends in a slash unless it is the source itself.
using FolderCounts = std::map<std::string_view, size_t>;

std::vector<FolderCounts> count_by_folder(const Listing& listing) {
  std::vector<FolderCounts> counts(listing.sources.size());
  FolderCounts::value_type* latest = nullptr;
  int latest_source = -1;
  for (const Entry& entry : listing.entries) {
    if (entry.is_missing || listing.sources[entry.source].has_own_labels) {
      continue;
    }
    const std::string_view folder = entry.path.substr(0, entry.path.rfind('/') + 1);
    if (latest == nullptr || latest_source != entry.source || latest->first != folder) {
      latest_source = entry.source;
      latest = &*counts[entry.source].try_emplace(folder).first;
    }
    ++latest->second;
  }
  return counts;
}

/// Empty for a path that is not in a folder below `parent`.
std::string_view folder_below(std::string_view parent, std::string_view path) {
  const size_t slash = path.starts_with(parent) ? path.find('/', parent.size()) : std::string::npos;
  return slash == std::string::npos ? "" : path.substr(parent.size(), slash - parent.size());
}

/// The images in each folder directly below `parent`, at any depth.
FolderCounts folders_in(const FolderCounts& counts, std::string_view parent) {
  FolderCounts inside;
  for (auto each = counts.upper_bound(parent);
       each != counts.end() && each->first.starts_with(parent); ++each) {
    inside[folder_below(parent, each->first)] += each->second;
  }
  return inside;
}

bool only_says_images(std::string_view name) {
  constexpr auto names =
      std::to_array<std::string_view>({"images", "imgs", "img", "jpegimages", "jpg", "png"});
  return std::ranges::count(names, folded(name)) > 0;
}

/// For a folder that stands alone.
bool names_no_class(std::string_view name, const Listing& listing) {
  const Source& source = listing.sources[0];
  const bool is_the_archives = listing.sources.size() == 1 && source.archive &&
                               source.path.filename().native().starts_with(std::string(name) + '.');
  return is_the_archives || only_says_images(name) || split_word_in(name) == folded(name);
}

/// Goes down for as long as there is one folder, with most of its images in folders of its own.
std::string wrapper_of(const FolderCounts& counts, std::string wrapper, const Listing& listing,
                       FunctionRef<bool(std::string_view)> is_known) {
  std::optional<std::string> above_a_name;
  for (FolderCounts inside; (inside = folders_in(counts, wrapper)).size() == 1;) {
    const auto [name, images] = *inside.begin();
    const std::string folder = wrapper + std::string(name) + '/';
    const bool is_last = counts.contains(folder) && 2 * counts.at(folder) >= images &&
                         std::ranges::none_of(folders_in(counts, folder), is_known,
                                              &FolderCounts::value_type::first);
    const bool may_be_class = !names_no_class(name, listing);
    if ((is_last && may_be_class) || is_known(name)) {
      break;
    }
    // In "n01/images/1.jpg" alone, the class is n01.
    above_a_name = may_be_class ? wrapper : above_a_name;
    wrapper = folder;
    if (is_last) {
      return above_a_name.value_or(wrapper);
    }
  }
  return wrapper;
}

/// Two folders that are named as different splits, the training set first. Among many classes,
/// "bullet train" and "test tube" are none.
std::optional<std::pair<std::string_view, std::string_view>> splits_among(
    const FolderCounts& folders) {
  constexpr size_t few = 8;
  std::map<std::pair<bool, std::string>, std::string_view> splits;
  for (const auto& [name, images] : folders) {
    if (const std::string word = split_word_in(name);
        !word.empty() && (folders.size() <= few || word.size() == name.size())) {
      splits.try_emplace({!word.starts_with("train"), word}, name);
    }
  }
  if (splits.size() < 2) {
    return std::nullopt;
  }
  return std::pair(splits.begin()->second, std::next(splits.begin())->second);
}

}  // namespace

LabelSet label_by_folders(Listing& listing, FunctionRef<bool(std::string_view)> is_known) {
  const std::vector<FolderCounts> counts = count_by_folder(listing);
  LabelSet set{LabelSet::Kind::folders};
  std::map<std::string_view, int> labels;
  const auto add = [&](std::string_view name, const Source& source) {
    if (!name.empty() && labels.emplace(name, set.names.size()).second) {
      set.names.emplace_back(name);
      set.origin = set.origin.empty() ? source.path.native() : set.origin;
    }
  };
  for (size_t k = 0; k < counts.size(); ++k) {
    Source& source = listing.sources[k];
    source.wrapper = wrapper_of(counts[k], source.wrapper, listing, is_known);
    const FolderCounts folders = folders_in(counts[k], source.wrapper);
    for (const auto& [name, images] : folders) {
      add(name, source);
    }
    for (const std::string& empty : source.empty_folders) {
      if (const std::string_view name = folder_below(source.wrapper, empty);
          !folders.empty() && empty.size() == source.wrapper.size() + name.size() + 1) {
        add(name, source);
      }
    }
  }
  auto latest = labels.end();
  for (Entry& entry : listing.entries) {
    const Source& source = listing.sources[entry.source];
    if (const std::string_view name = folder_below(source.wrapper, entry.path);
        !name.empty() && !entry.is_missing && !source.has_own_labels) {
      latest = latest != labels.end() && latest->first == name ? latest : labels.find(name);
      entry.label = latest->second;
    }
  }
  return set;
}

void doubt_folders(const Listing& listing, FunctionRef<bool(std::string_view)> is_known) {
  const std::vector<FolderCounts> counts = count_by_folder(listing);
  for (size_t k = 0; k < counts.size(); ++k) {
    const Source& source = listing.sources[k];
    const auto refuse = [&](const std::string& cause, std::string_view inner) {
      throw ClassDoubt(source.path.native(),
                       fmt::format("{}; name the folder to use, such as {}, or give {}", cause,
                                   printable((source.path / source.wrapper / inner).native()),
                                   option_words("classes")));
    };
    const FolderCounts folders = folders_in(counts[k], source.wrapper);
    if (const auto splits = splits_among(folders); splits && !is_known(splits->second)) {
      refuse(fmt::format("'{}' and '{}' look like splits, not classes", printable(splits->first),
                         printable(splits->second)),
             splits->first);
    }
    for (const auto& [name, images] : folders) {
      const std::string inner = std::string(name) + '/';
      const FolderCounts inside = folders_in(counts[k], source.wrapper + inner);
      const auto splits = splits_among(inside);
      const bool is_no_class = (folders.size() > 1 && only_says_images(name)) ||
                               (inside.size() > 1 && split_word_in(name) == folded(name));
      if ((splits || is_no_class) && !is_known(name)) {
        splits ? refuse(fmt::format("'{}' holds the splits '{}' and '{}'", printable(name),
                                    printable(splits->first), printable(splits->second)),
                        inner + std::string(splits->first))
               : refuse(fmt::format("'{}' looks like no class", printable(name)), name);
      }
      if (source.archive && source.archive->kind() == Archive::Kind::zip && !is_utf8(name)) {
        throw ClassDoubt(source.path.native(), not_unicode("the folder " + printable(name)));
      }
    }
  }
}

}  // namespace calotype
