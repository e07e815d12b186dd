#include "runtime/sources/scan.h"

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "calotype/io/format.h"
#include "runtime/core/text.h"
#include "runtime/io/fingerprint.h"
#include "runtime/sources/path_list.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Hidden names, and the folders of macOS archives, Synology's thumbnails and fsck.
bool is_clutter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "lost+found";
}

class Scanner {
 public:
  Scanner(Listing& listing, const ScanOptions& options) : listing_(listing), options_(options) {}

  void add_source(const fs::path& source) {
    struct stat status{};
    if (stat(source.c_str(), &status) != 0) {
      throw file_failure("read", source, errno);
    }
    if (!sources_seen_.insert(id_of(status)).second) {
      warn(source, "is given more than once");
    }
    if (!S_ISDIR(status.st_mode)) {
      listing_.sources.push_back(folder_of(source));
      add(source.filename(), status);
      return;
    }
    listing_.sources.push_back(source);
    const auto first = static_cast<ptrdiff_t>(listing_.entries.size());
    if (const std::error_code error = walk("", id_of(status))) {
      throw file_failure("read", source, error.value());
    }
    std::ranges::sort(listing_.entries.begin() + first, listing_.entries.end(), {}, &Entry::path);
  }

  void add_list(const fs::path& file) {
    const PathList list = read_path_list(file);
    const int first_source = static_cast<int>(listing_.sources.size());
    listing_.sources.insert(listing_.sources.end(), list.folders.begin(), list.folders.end());
    for (const auto& [folder, path] : list.files) {
      const std::optional<struct stat> status = status_of(list.folders[folder] / path);
      status ? add(path, *status) : add_unreadable(path, system_failure("cannot open", errno));
      listing_.entries.back().source = first_source + folder;
      listing_.entries.back().is_missing = !status || S_ISDIR(status->st_mode);
    }
  }

 private:
  [[nodiscard]] int source() const { return static_cast<int>(listing_.sources.size()) - 1; }

  void add(std::string path, const struct stat& status) {
    listing_.entries.push_back({source(), std::move(path), std::nullopt, id_of(status), "",
                                stamp_of(status), changed_ns(status)});
  }

  void add_unreadable(std::string path, const Error& problem) {
    listing_.entries.push_back({source(), std::move(path), std::nullopt, {}, problem.what()});
  }

  std::error_code walk(const std::string& prefix, FileId folder) {
    // All names first, so that a deep tree does not keep a folder open at each level.
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator item(listing_.sources.back() / prefix, error);
         !error && item != fs::directory_iterator(); item.increment(error)) {
      names.push_back(item->path().filename());
    }
    ancestors_.push_back(folder);
    for (const std::string& name : names) {
      if (options_.checkpoint) {
        options_.checkpoint();
      }
      if (is_clutter(name)) {
        ++listing_.ignored;
      } else {
        visit(prefix + name, has_image_extension(name));
      }
    }
    ancestors_.pop_back();
    return error;
  }

  void visit(const std::string& path, bool named_as_image) {
    const fs::path full = listing_.sources.back() / path;
    struct stat status{};
    if (stat(full.c_str(), &status) != 0) {
      if (const int cause = errno; named_as_image || (cause != ENOENT && cause != ELOOP)) {
        add_unreadable(path, system_failure("cannot open", cause));
      } else {
        ++listing_.ignored;
        warn(full, "is a link to nothing");
      }
      return;
    }
    const FileId id = id_of(status);
    const bool counts = std::ranges::count(options_.uncounted, id) == 0;
    if (S_ISDIR(status.st_mode) && counts) {
      visit_folder(path + '/', id);
    } else if (named_as_image ||
               (S_ISREG(status.st_mode) && format_of_file(full) != Format::unknown)) {
      add(path, status);
    } else if (counts) {
      ++listing_.ignored;
    }
  }

  void visit_folder(const std::string& path, FileId id) {
    const fs::path full = listing_.sources.back() / path;
    const bool made_by_prep = id_of(full / folder_index_name).has_value();
    if (id == options_.excluded) {
      if (std::error_code ignored; !made_by_prep && !fs::is_empty(full, ignored)) {
        warn(full, "is the output, so the files in it are not read");
      }
      return;
    }
    if (std::ranges::count(ancestors_, id) > 0) {
      return;
    }
    if (made_by_prep) {
      warn(full, "was written by `calotype prep`, and is read as input");
    }
    if (const std::error_code error = walk(path, id)) {
      add_unreadable(path, system_failure("cannot read this folder", error.value()));
    }
  }

  void warn(const fs::path& path, const std::string& remark) {
    listing_.warnings.push_back(printable(path.native()) + " " + remark);
  }

  Listing& listing_;
  const ScanOptions& options_;
  std::set<FileId> sources_seen_;
  std::vector<FileId> ancestors_;
};

/// Empty for a file outside the first-level folders.
std::string class_of(const Entry& entry) {
  const size_t slash = entry.path.find('/');
  return slash == std::string::npos || entry.is_missing ? "" : entry.path.substr(0, slash);
}

void assign_labels(Listing& listing, const std::vector<std::string>& given) {
  std::set<std::string> found;
  for (const Entry& entry : listing.entries) {
    found.insert(class_of(entry));
  }
  found.erase("");
  std::map<std::string, int> labels;
  const auto add_class = [&](const std::string& name) {
    labels.emplace(name, listing.classes.size());
    listing.classes.push_back(name);
  };
  std::ranges::for_each(given, add_class);
  for (const std::string& name : found) {
    if (labels.contains(name)) {
      continue;
    }
    if (!given.empty()) {
      listing.warnings.push_back("the class " + printable(name) +
                                 " is not in the other dataset, and gets the new number " +
                                 std::to_string(listing.classes.size()));
    }
    add_class(name);
  }
  for (Entry& entry : listing.entries) {
    if (const std::string folder = class_of(entry); !folder.empty()) {
      entry.label = labels.at(folder);
    }
  }
}

}  // namespace

Listing scan(std::span<const fs::path> sources, const ScanOptions& options) {
  Listing listing;
  Scanner scanner(listing, options);
  for (const fs::path& source : sources) {
    scanner.add_source(source);
  }
  if (!options.list.empty()) {
    scanner.add_list(options.list);
  }
  assign_labels(listing, options.classes);
  return listing;
}

}  // namespace calotype
