#include "calotype/dataset/scan.h"

#include <algorithm>
#include <cerrno>
#include <set>

#include "calotype/core/text.h"
#include "calotype/io/format.h"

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
      add(source.filename(), id_of(status));
      return;
    }
    listing_.sources.push_back(source);
    const auto first = static_cast<ptrdiff_t>(listing_.entries.size());
    if (const std::error_code error = walk("", id_of(status))) {
      throw file_failure("read", source, error.value());
    }
    std::ranges::sort(listing_.entries.begin() + first, listing_.entries.end(), {}, &Entry::path);
  }

 private:
  void add(std::string path, FileId id, std::string problem = {}) {
    const int source = static_cast<int>(listing_.sources.size()) - 1;
    listing_.entries.push_back({source, std::move(path), std::nullopt, id, std::move(problem)});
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
        add(path, {}, system_failure("cannot open", cause).what());
      } else {
        ++listing_.ignored;
        warn(full, "is a link to nothing");
      }
      return;
    }
    const FileId id = id_of(status);
    if (S_ISDIR(status.st_mode)) {
      visit_folder(path + '/', id);
    } else if (named_as_image ||
               (S_ISREG(status.st_mode) && format_of_file(full) != Format::unknown)) {
      add(path, id);
    } else {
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
      add(path, id, system_failure("cannot read this folder", error.value()).what());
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
  return slash == std::string::npos ? "" : entry.path.substr(0, slash);
}

void assign_labels(Listing& listing) {
  std::set<std::string> classes;
  for (const Entry& entry : listing.entries) {
    classes.insert(class_of(entry));
  }
  classes.erase("");
  listing.classes.assign(classes.begin(), classes.end());
  for (Entry& entry : listing.entries) {
    if (const std::string folder = class_of(entry); !folder.empty()) {
      entry.label = std::ranges::lower_bound(listing.classes, folder) - listing.classes.begin();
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
  assign_labels(listing);
  return listing;
}

}  // namespace calotype
