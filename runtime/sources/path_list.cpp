#include "runtime/sources/path_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runtime/base/files/file.h"
#include "runtime/base/files/format.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/listing.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

bool goes_up(const fs::path& path) {
  return std::ranges::find(path, "..") != path.end();
}

/// Empty unless `path` is inside `folder`, going by their names.
fs::path within(const fs::path& folder, const fs::path& path) {
  const fs::path rest = path.lexically_relative(folder);
  return goes_up(rest) ? fs::path() : rest;
}

class ListPlacer {
 public:
  explicit ListPlacer(const fs::path& folder)
      : list_{{folder}, {}},
        absolute_(fs::absolute(folder).lexically_normal()),
        real_(fs::weakly_canonical(folder)) {}

  void add(const std::string& line) {
    const std::vector<std::string> spellings = spellings_of(line);
    const auto found = std::ranges::find_if(
        spellings, [&](const std::string& path) { return id_of(real_ / path).has_value(); });
    if (found != spellings.end()) {
      place(*found);
    } else if (const fs::path stored = in_stored_form(spellings.back()); !stored.empty()) {
      place(stored);
    } else if (const std::string bare(trimmed(line)); !bare.starts_with('#')) {
      if (!is_utf8(bare)) {
        detail::refuse(not_unicode(fmt::format("'{}' names no file, and", printable(bare))));
      }
      list_.files.emplace_back(0, bare);
    }
  }

  PathList finish() {
    for (auto& [folder, path] : list_.files) {
      if (folder == 1) {
        path = within(list_.folders[1], path);
      }
    }
    return std::move(list_);
  }

 private:
  /// Empty unless a file has this path in another of Unicode's forms. Each part may differ.
  fs::path in_stored_form(const fs::path& written) {
    fs::path stored;
    for (const fs::path& part : written) {
      if (id_of(real_ / stored / part)) {
        stored /= part;
        continue;
      }
      const auto& names = accented_names_in(real_ / stored);
      const auto found = names.find(composed(part.native()));
      if (found == names.end()) {
        return {};
      }
      stored /= found->second;
    }
    return stored;
  }

  /// By their composed forms.
  const std::map<std::string, std::string>& accented_names_in(const fs::path& folder) {
    const auto [names, is_new] = accented_names_.try_emplace(folder);
    std::error_code error;
    for (auto item = is_new ? fs::directory_iterator(folder, error) : fs::directory_iterator();
         !error && item != fs::directory_iterator(); item.increment(error)) {
      if (const std::string name = item->path().filename(); !is_ascii(name)) {
        names->second.emplace(composed(name), name);
      }
    }
    return names->second;
  }

  void place(const fs::path& written) {
    fs::path full = real_ / written;
    // After a link, ".." is not the folder before it.
    full = goes_up(full) ? fs::weakly_canonical(full.parent_path()) / full.filename() : full;
    full = full.lexically_normal();
    for (const fs::path& own : {real_, absolute_}) {
      if (const fs::path rest = within(own, full); !rest.empty()) {
        list_.files.emplace_back(0, rest);
        return;
      }
    }
    list_.folders.resize(2, full.parent_path());
    while (within(list_.folders[1], full).empty() && list_.folders[1].has_relative_path()) {
      list_.folders[1] = list_.folders[1].parent_path();
    }
    list_.files.emplace_back(1, full);
  }

  PathList list_;
  fs::path absolute_;
  fs::path real_;
  std::map<fs::path, std::map<std::string, std::string>> accented_names_;
};

}  // namespace

ListedTree::ListedTree(const PathList& list, size_t folder) {
  EmptyFolders empty;
  std::set<std::string, std::less<>> folders;
  std::optional<std::string> common;
  for (const auto& [place, path] : list.files) {
    if (std::cmp_not_equal(place, folder)) {
      continue;
    }
    std::string parent = path.substr(0, path.rfind('/') + 1);
    if (std::error_code ignored;
        !has_image_extension(path) && fs::is_directory(list.folders[folder] / path, ignored)) {
      parent = path == "." ? "" : (fs::path(path) / "").native();
      folders.insert(parent);
      has_clutter(fs::path(parent).parent_path().filename().native()) ? void()
                                                                      : empty.add_folder(parent);
    } else if (!is_clutter(path.substr(parent.size()))) {
      empty.add_file(path);
    }
    common = common.value_or(parent);
    common->resize(std::ranges::mismatch(*common, parent).in1 - common->begin());
    common->resize(common->rfind('/') + 1);
  }
  common_ = common.value_or("");
  for (const auto& [place, path] :
       std::span(list.files).first(folders.empty() ? 0 : list.files.size())) {
    is_whole_tree_ |= std::cmp_equal(place, folder) && has_image_extension(path) &&
                      folders.contains(std::string_view(path).substr(0, path.rfind('/') + 1));
  }
  empty_folders_ = is_whole_tree_ ? empty.below("") : std::vector<std::string>();
}

bool ListedTree::is_hidden(std::string_view path) const {
  path.remove_prefix(std::min(common_.size(), path.size()));
  return has_clutter(is_whole_tree_ ? path : path.substr(0, path.rfind('/') + 1));
}

std::vector<std::string> lines_of_list(std::string_view text) {
  // `find -print0` ends each path with one NUL; in other files they come in other places.
  const bool has_nuls = text.find('\0') != std::string_view::npos;
  const bool is_wide = text.size() > 3 && (text[0] == 0 || (text[1] == 0 && text[3] == 0));
  if (format_of(bytes_of(text)) != Format::unknown || is_wide || (has_nuls && text.back() != 0)) {
    throw Error(ErrorCode::bad_data, "is not a list of paths; save it as UTF-8 text");
  }
  const std::string_view ends = has_nuls ? std::string_view("\0", 1) : "\r\n";
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of(ends));
    if (!trimmed(line).empty()) {
      lines.emplace_back(line);
    }
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

std::vector<std::string> spellings_of(const std::string& line) {
  std::vector<std::string> spellings = {line};
  const auto add = [&](const std::string& spelling) {
    if (!spelling.empty() && spelling != spellings.back()) {
      spellings.push_back(spelling);
    }
  };
  std::string path(trimmed(line));
  add(path);
  if (path.size() > 2 && path.front() == path.back() && (path[0] == '"' || path[0] == '\'')) {
    path = path.substr(1, path.size() - 2);
    add(path);
  }
  std::ranges::replace(path, '\\', '/');
  add(path);
  return spellings;
}

PathList read_path_list(const fs::path& list, std::string_view encoding) {
  const std::string text = read_user_text(list == "-" ? "/dev/stdin" : list, 1024, encoding);
  const bool is_piped = list == "-" || list == "/dev/stdin" || !fs::is_regular_file(list);
  try {
    ListPlacer placer(is_piped ? "." : folder_of(list));
    for (const std::string& line : lines_of_list(text)) {
      stop_if_interrupted();
      placer.add(line);
    }
    return placer.finish();
  } catch (const Error& error) {
    throw error.about(list.native());
  } catch (const fs::filesystem_error& error) {
    throw file_failure("read", error.path1(), error.code().value());
  }
}

}  // namespace calotype
