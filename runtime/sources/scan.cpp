#include "runtime/sources/scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <set>

#include "calotype/io/format.h"
#include "runtime/core/interruption.h"
#include "runtime/core/option_error.h"
#include "runtime/core/text.h"
#include "runtime/io/failures.h"
#include "runtime/sources/archive_scan.h"
#include "runtime/sources/labels/label_table.h"
#include "runtime/sources/labels/table_columns.h"
#include "runtime/sources/labels/table_lines.h"
#include "runtime/sources/path_list.h"
#include "runtime/sources/shards.h"
#include "runtime/sources/sidecars.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// A failure of the system must not turn an image into a file that is ignored.
bool has_image_content(const fs::path& path) {
  try {
    std::array<uint8_t, 32> head{};
    return format_of(std::span(head).first(FileSource(path).read_at(0, head))) != Format::unknown;
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      throw error.about(path.native());
    }
    return false;
  }
}

/// Two hard links are two files to their owner, so this goes by names.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

class Scanner {
 public:
  Scanner(Listing& listing, const ScanOptions& options) : listing_(listing), options_(options) {
    for (const std::shared_ptr<const IndexedFile>& file : options.sources.indexed) {
      indexed_.emplace(file->source, file);
    }
  }

  void add_source(const fs::path& source) {
    const std::optional<struct stat> status = status_of(source);
    if (!status) {
      add_missing_source(source, errno);
      return;
    }
    if (!sources_seen_.insert(real_path(source)).second) {
      warn(source, "is given more than once");
    }
    if (S_ISDIR(status->st_mode)) {
      add_folder(source, *status);
    } else if (const auto indexed = indexed_.find(source); indexed != indexed_.end()) {
      add_indexed(indexed->second);
    } else if (const std::optional<Archive::Kind> kind = Archive::kind_of(source)) {
      add_archive(source, source, *kind, "");
    } else {
      listing_.sources.push_back({folder_of(source)});
      add(source.filename().native(), *status);
      read_sidecars(listing_.entries.size() - 1);
    }
  }

  void add_list(const fs::path& file) {
    const PathList list = read_path_list(file);
    const int first_source = static_cast<int>(listing_.sources.size());
    for (const fs::path& folder : list.folders) {
      listing_.sources.push_back({folder});
    }
    for (const auto& [folder, path] : list.files) {
      stop_if_interrupted();
      const std::optional<struct stat> status = status_of(list.folders[folder] / path);
      status ? add(path, *status) : add_unreadable(path, system_failure("cannot open", errno));
      listing_.entries.back().source = first_source + folder;
      listing_.entries.back().is_missing = !status || S_ISDIR(status->st_mode);
    }
  }

  void explain_if_empty() {
    if (listing_.entries.empty() && unread_containers_.count() > 0) {
      listing_.warnings.push_back(
          "archives and Parquet files are read only when they are named as sources, as in "
          "data/*.tar: " +
          unread_containers_.words());
    }
  }

  void assign_labels() {
    const SourceOptions& given = options_.sources;
    const bool has_table = !given.labels.empty();
    if (!has_table && !(given.name_column + given.label_column).empty() && indexed_.empty()) {
      throw OptionError("<name_column> and <label_column> need <labels>");
    }
    const std::optional<LabelSet> of_table =
        has_table && !listing_.entries.empty() ? apply_table() : std::nullopt;
    const LabelSet common = of_table ? *of_table : label_by_folders(listing_, given.class_order);
    std::vector<const LabelSet*> sets(listing_.sources.size(), &common);
    for (size_t k = 0; k < sets.size() && !of_table; ++k) {
      sets[k] = listing_.sources[k].has_own_labels ? &own_labels_[k] : &common;
    }
    number_classes(listing_, sets, options_.classes);
    if (has_table || !options_.columns.empty()) {
      return;
    }
    if (given.class_order == ClassOrder::name && options_.classes.empty() && own_labels_.empty()) {
      warn_of_class_folders(listing_, first_level_folders_);
    }
    // Folders with different names are likely to be the classes themselves.
    if ((folder_names_.size() > 1 || !options_.classes.empty()) && !listing_.entries.empty() &&
        std::ranges::none_of(listing_.entries,
                             [](const Entry& entry) { return entry.label.has_value(); })) {
      listing_.warnings.push_back(
          fmt::format("no image has a label, because the classes are the folders inside a source; "
                      "name the folder that "
                      "holds the class folders, or give a table with {}",
                      option_words("labels")));
    }
  }

 private:
  [[nodiscard]] int source() const { return static_cast<int>(listing_.sources.size()) - 1; }
  [[nodiscard]] const fs::path& root() const { return listing_.sources.back().path; }

  /// Nothing if the table gives only columns.
  std::optional<LabelSet> apply_table() {
    const SourceOptions& given = options_.sources;
    const std::string text = read_table(given.labels);
    std::optional<LabelSet> set;
    try {
      if (options_.columns.empty() || !given.label_column.empty()) {
        set = label_by_text(listing_, text, given);
      }
      if (!options_.columns.empty()) {
        add_table_columns(listing_, text, given, options_.columns);
      }
    } catch (const Error& error) {
      rethrow_about(error, given.labels.native());
    }
    return set;
  }

  [[nodiscard]] std::span<const std::string> sidecars() const {
    return std::span(options_.columns)
        .first(options_.sources.labels.empty() ? options_.columns.size() : 0);
  }

  void read_sidecars(size_t first_entry) {
    if (!sidecars().empty()) {
      add_sidecars(listing_, first_entry, sidecars(), nullptr);
    }
  }

  /// It may be a folder inside an archive, or a pattern.
  void add_missing_source(const fs::path& source, int cause) {
    if (const auto inside = split_at_archive(source)) {
      const auto& [file, folder] = *inside;
      add_archive(source, file, Archive::kind_of(file).value_or(Archive::Kind::tar), folder);
      return;
    }
    const std::vector<std::string> names = expand_braces(source);
    if (names.front() == source.native()) {
      throw file_failure("read", source, cause);
    }
    for (const std::string& name : names) {
      add_source(name);
    }
  }

  void add_folder(const fs::path& source, const struct stat& status) {
    listing_.sources.push_back({source});
    folder_names_.insert(real_path(source).filename());
    const auto first = static_cast<ptrdiff_t>(listing_.entries.size());
    if (const std::error_code error = walk("", id_of(status))) {
      throw file_failure("read", source, error.value());
    }
    std::ranges::sort(listing_.entries.begin() + first, listing_.entries.end(), {}, &Entry::path);
    read_sidecars(first);
  }

  void add_archive(const fs::path& source, const fs::path& file, Archive::Kind kind,
                   const std::string& folder) {
    if (kind == Archive::Kind::compressed_tar && !options_.takes_streams) {
      throw Error(
          ErrorCode::invalid_argument,
          "is compressed as a whole, so its images can be read only from the start; turn it into a "
          "plain .tar with gunzip or the like, or run prep on it")
          .about(file.native());
    }
    listing_.sources.push_back({source, std::make_shared<Archive>(file, file, kind)});
    for (const std::string& name : scan_archive(listing_, folder, sidecars())) {
      first_level_folders_.push_back(source / name);
    }
    if (listing_.sources.back().has_own_labels) {
      own_labels_[listing_.sources.size() - 1] = {};
    }
  }

  void add_indexed(const std::shared_ptr<const IndexedFile>& file) {
    listing_.sources.push_back(
        {file->source,
         std::make_shared<Archive>(file->data, file->source, Archive::Kind::indexed, file->owner)});
    scan_indexed_file(listing_, *file);
    own_labels_[listing_.sources.size() - 1] = {file->classes, !file->sorts_classes};
  }

  void add(std::string_view path, const struct stat& status) {
    listing_.entries.push_back({.path = listing_.names->keep(path),
                                .source = source(),
                                .id = id_of(status),
                                .stamp = stamp_of(status),
                                .changed_ns = changed_ns(status)});
  }

  void add_unreadable(std::string_view path, const Error& problem) {
    if (!is_fault_of_image(problem)) {
      throw problem.about((root() / path).native());
    }
    listing_.entries.push_back({.path = listing_.names->keep(path),
                                .source = source(),
                                .problem = RareText(problem.what())});
  }

  std::error_code walk(const std::string& prefix, FileId folder) {
    // All names first, so that a deep tree does not keep a folder open at each level.
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator item(root() / prefix, error);
         !error && item != fs::directory_iterator(); item.increment(error)) {
      names.push_back(item->path().filename());
    }
    ancestors_.push_back(folder);
    for (const std::string& name : names) {
      stop_if_interrupted();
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
    const fs::path full = root() / path;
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
    } else if (named_as_image || (S_ISREG(status.st_mode) && !is_sidecar(path, sidecars()) &&
                                  has_image_content(full))) {
      add(path, status);
    } else if (counts) {
      ++listing_.ignored;
      constexpr std::array<std::string_view, 5> containers = {"tar", "zip", "tgz", "gz", "parquet"};
      if (has_extension(path, containers)) {
        unread_containers_.add(full.native());
      }
    }
  }

  void visit_folder(const std::string& path, FileId id) {
    const fs::path full = root() / path;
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
    if (ancestors_.size() == 1) {
      first_level_folders_.push_back(full.parent_path());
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
  std::map<fs::path, std::shared_ptr<const IndexedFile>> indexed_;
  std::set<fs::path> sources_seen_;
  /// Of the sources that are folders.
  std::set<fs::path> folder_names_;
  std::vector<fs::path> first_level_folders_;
  /// By the source's number.
  std::map<size_t, LabelSet> own_labels_;
  std::vector<FileId> ancestors_;
  Tally unread_containers_;
};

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
  scanner.explain_if_empty();
  scanner.assign_labels();
  return listing;
}

}  // namespace calotype
