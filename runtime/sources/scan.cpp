#include "runtime/sources/scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <set>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/format.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/labelling.h"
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

bool holds_an_image(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator item(folder, error);
       !error && item != fs::recursive_directory_iterator(); item.increment(error)) {
    if (is_clutter(item->path().filename().native())) {
      item.disable_recursion_pending();
    } else if (has_image_extension(item->path().native())) {
      return true;
    }
  }
  return false;
}

std::string text_of_label(const fs::path& path) {
  std::array<uint8_t, 32> head{};
  return std::string(text_of(std::span(head).first(FileSource(path).read_at(0, head))));
}

/// Two hard links are two files to their owner, so this goes by names.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

class Scanner {
 public:
  /// With `takes_only_names`, the listing is good only for its classes.
  Scanner(Listing& listing, const ScanOptions& options, bool takes_only_names = false)
      : listing_(listing), options_(options), takes_only_names_(takes_only_names) {
    for (const std::shared_ptr<const IndexedFile>& file : options.sources.indexed) {
      indexed_.emplace(file->source, file);
    }
  }

  void scan(std::span<const fs::path> sources) {
    for (const fs::path& source : sources) {
      add_source(source);
    }
    if (!options_.list.empty()) {
      add_list(options_.list);
    }
    explain_if_empty();
    clues_.has_several_folders = folder_names_.size() > 1;
    label_listing(listing_, sources, options_, std::move(clues_),
                  takes_only_names_ ? ListClasses() : classes_of);
  }

 private:
  static std::vector<std::string> classes_of(std::span<const fs::path> sources,
                                             const ScanOptions& options) {
    Listing listing;
    Scanner(listing, options, true).scan(sources);
    return listing.classes;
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
    const PathList list = read_path_list(file, options_.sources.encoding);
    const int first_source = static_cast<int>(listing_.sources.size());
    std::vector<ListedTree> trees;
    for (const fs::path& folder : list.folders) {
      trees.emplace_back(list, trees.size());
      listing_.sources.push_back({folder, nullptr, trees.back().root()});
    }
    for (const auto& [folder, path] : list.files) {
      stop_if_interrupted();
      const fs::path full = list.folders[folder] / path;
      const std::optional<struct stat> status = status_of(full);
      const int cause = errno;
      const bool is_folder = status && S_ISDIR(status->st_mode);
      const bool is_image = status && !is_folder && !trees[folder].is_hidden(path) &&
                            (has_image_extension(path) || has_image_content(full));
      if (status && !is_image && trees[folder].is_whole_tree()) {
        listing_.ignored += is_folder ? 0 : 1;
        continue;
      }
      status ? add(path, *status) : add_unreadable(path, system_failure("cannot open", cause));
      listing_.entries.back().source = first_source + folder;
      listing_.entries.back().is_missing = !is_image;
    }
    for (size_t k = 0; k < trees.size(); ++k) {
      listing_.sources[first_source + k].empty_folders = trees[k].empty_folders();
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

  [[nodiscard]] int source() const { return static_cast<int>(listing_.sources.size()) - 1; }
  [[nodiscard]] const fs::path& root() const { return listing_.sources.back().path; }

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
    leave_out_own_copies(listing_, first, std::exchange(outputs_, {}));
    // An unpacked shard has the labels of the shard, unless its folders were a dataset's classes.
    ShardLabels labels = std::exchange(shard_labels_, {});
    const std::vector<std::string>& earlier = options_.known.earlier;
    try {
      listing_.sources.back().has_own_labels =
          4 * labels.size() > listing_.entries.size() - first &&
          (earlier.empty() || earlier[0] == "0") &&
          label_shard(listing_, first, labels, !needs_own_labels());
    } catch (const Error& error) {
      throw error.about(source.native());
    }
    if (needs_own_labels()) {
      leave_out_masks(listing_, first);
    }
    note_own_numbers();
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
    const ShardSigns signs =
        scan_archive(listing_, folder, {sidecars(), options_.sources.encoding, needs_own_labels()});
    if (signs.has_json_sidecars && !listing_.sources.back().has_own_labels) {
      clues_.json_shards.emplace(listing_.sources.size() - 1, signs);
    }
    note_own_numbers();
  }

  [[nodiscard]] bool needs_own_labels() const {
    return options_.needs_labels && options_.sources.labels.empty() && options_.columns.empty();
  }

  void note_own_numbers() {
    if (listing_.sources.back().has_own_labels) {
      clues_.own_labels[listing_.sources.size() - 1] = {.origin = root()};
    }
  }

  void add_indexed(const std::shared_ptr<const IndexedFile>& file) {
    listing_.sources.push_back(
        {file->source,
         std::make_shared<Archive>(file->data, file->source, Archive::Kind::indexed, file->owner)});
    scan_indexed_file(listing_, *file);
    using Kind = LabelSet::Kind;
    const Kind named = file->sorts_classes ? Kind::cells : Kind::ordered;
    clues_.own_labels[listing_.sources.size() - 1] = {file->classes.empty() ? Kind::numbers : named,
                                                      file->classes, file->source};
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
      // A run of images shows that this is a class's folder, and only a table needs their names.
      if (takes_only_names_ && names.size() == 16 && !prefix.empty() &&
          options_.sources.labels.empty() && std::ranges::all_of(names, has_image_extension)) {
        break;
      }
    }
    ancestors_.push_back(folder);
    const size_t files_before = files_;
    for (const std::string& name : names) {
      stop_if_interrupted();
      if (is_clutter(name)) {
        ++listing_.ignored;
        marks_an_output(name) ? outputs_.push_back(prefix) : void();
      } else if (takes_only_names_ && has_image_extension(name)) {
        add(prefix + name, {});
        ++files_;
      } else {
        visit(prefix + name, has_image_extension(name));
      }
    }
    if (files_ == files_before) {
      listing_.sources.back().empty_folders.push_back(prefix);
    }
    ancestors_.pop_back();
    return error;
  }

  void visit(const std::string& path, bool named_as_image) {
    const fs::path full = root() / path;
    struct stat status{};
    const bool is_found = stat(full.c_str(), &status) == 0;
    files_ += is_found && S_ISDIR(status.st_mode) ? 0 : 1;
    if (!is_found) {
      if (const int cause = errno; named_as_image || (cause != ENOENT && cause != ELOOP)) {
        add_unreadable(path, system_failure("cannot open", cause));
      } else {
        ++listing_.ignored;
        warn(full, "is a link to nothing");
        // It may be a class on a disk that is not mounted, which keeps its number.
        if (!full.has_extension()) {
          listing_.sources.back().empty_folders.push_back(path + '/');
        }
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
      if (S_ISREG(status.st_mode) && is_shard_label(path)) {
        shard_labels_.add(path, text_of_label(full));
      } else {
        ++listing_.ignored;
      }
      constexpr std::array<std::string_view, 5> containers = {"tar", "zip", "tgz", "gz", "parquet"};
      if (has_extension(path, containers)) {
        unread_containers_.add(full.native());
      }
    }
  }

  void visit_folder(const std::string& path, FileId id) {
    const fs::path full = root() / path;
    if (id == options_.excluded) {
      if (!id_of(full / folder_index_name) && !id_of(full / folder_list_name) &&
          holds_an_image(full)) {
        throw Error(ErrorCode::conflict, "is a source's folder of images; choose another output")
            .about(full.native());
      }
      return;
    }
    if (std::ranges::count(ancestors_, id) > 0) {
      return;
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
  bool takes_only_names_;
  std::map<fs::path, std::shared_ptr<const IndexedFile>> indexed_;
  std::set<fs::path> sources_seen_;
  /// Of the sources that are folders.
  std::set<fs::path> folder_names_;
  /// Met so far, hidden ones aside.
  size_t files_ = 0;
  /// Of the folder that is being listed.
  ShardLabels shard_labels_;
  std::vector<std::string> outputs_;
  LabelClues clues_;
  std::vector<FileId> ancestors_;
  Tally unread_containers_;
};

}  // namespace

Listing scan(std::span<const fs::path> sources, const ScanOptions& options) {
  Listing listing;
  Scanner(listing, options).scan(sources);
  return listing;
}

}  // namespace calotype
