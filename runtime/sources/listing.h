#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/rare_text.h"
#include "runtime/sources/archives/archive.h"
#include "runtime/sources/catalog.h"

// The catalog of images in folders, archives and lists, as a scan makes it.
namespace calotype {

/// The index inside a folder that prep wrote. Hidden, so that loaders see only the images.
inline constexpr std::string_view folder_index_name = ".calotype-index.json";
/// The same for `apply`.
inline constexpr std::string_view folder_list_name = ".calotype-applied.json";

/// A label that is given as a number must be below this.
inline constexpr int most_numbered_classes = 1'000'000;

/// A file or a member that is an image by name or by content, or a folder that could not be read.
struct Entry {
  /// Relative to the source. A folder's ends in a slash. The listing holds the text.
  std::string_view path;
  int source = 0;
  std::optional<int> label = std::nullopt;
  /// A line of a list that names no image. It makes no class.
  bool is_missing = false;
  /// For a member, the archive's.
  FileId id = {};
  /// Why it is already known to be unreadable; usually empty.
  RareText problem = {};
  /// stamp_of() and changed_ns() when it was found. A streamed member's stamp is its hash.
  uint64_t stamp = 0;
  int64_t changed_ns = 0;
  Member member = {};

  [[nodiscard]] bool is_streamed() const { return member.packing == Member::Packing::streamed; }
};

/// What entries' paths start from.
struct Source {
  /// A folder or an archive. A source that is a single image stands here as its folder.
  std::filesystem::path path;
  /// Null for a folder.
  std::shared_ptr<const Archive> archive = nullptr;
  /// The folders around the class folders, with a slash after them.
  std::string wrapper = {};
  /// Whether the entries came with their labels, as a shard's do.
  bool has_own_labels = false;
  /// Those without any file but hidden ones. Each ends in a slash.
  std::vector<std::string> empty_folders = {};
  /// Set for a prepared dataset. An entry's member.offset is then its row.
  std::shared_ptr<const Catalog> rows = nullptr;

  [[nodiscard]] std::string_view without_wrapper(std::string_view name) const {
    return name.substr(name.starts_with(wrapper) ? wrapper.size() : 0);
  }
};

/// Many short texts in a few blocks that never move.
class TextStore {
 public:
  std::string_view keep(std::string_view text);

 private:
  std::deque<std::string> blocks_;
};

/// Texts in one block, numbered from 0.
struct Texts {
  std::string bytes = {};
  std::vector<int64_t> ends = {};

  void add(std::string_view text) {
    bytes += text;
    ends.push_back(std::ssize(bytes));
  }
  std::string_view operator[](size_t k) const {
    const int64_t start = k == 0 ? 0 : ends[k - 1];
    return std::string_view(bytes).substr(start, ends[k] - start);
  }
};

/// What ScanOptions::columns asks for, for each entry that is an image.
struct Columns {
  /// For each column, the table's cells or the sidecars' contents.
  std::vector<Texts> texts = {};
  /// Of a table: the line, and a number that all the entries of one file share.
  std::vector<int64_t> lines = {};
  std::vector<int64_t> files = {};
  /// JSON Lines come whole in place of `texts`, since their values have types.
  std::string json_lines = {};
  /// A table with this separator may have decimal commas.
  bool has_semicolons = false;
};

struct Listing final : Catalog {
  std::vector<Source> sources = {};
  std::vector<std::string> classes = {};
  /// In the order of the sources, then of the bytes of the path. A shard keeps its own order.
  std::vector<Entry> entries = {};
  /// Files that are not images, and hidden files and folders.
  size_t ignored = 0;
  /// Where the listing may not be what the user expects.
  std::vector<std::string> warnings = {};
  Columns columns = {};
  std::shared_ptr<TextStore> names = std::make_shared<TextStore>();
  /// What relative paths start from, for a listing that may outlast a change of folder.
  std::filesystem::path working_folder = {};

  [[nodiscard]] int64_t size() const override { return std::ssize(entries); }
  [[nodiscard]] std::filesystem::path path(int64_t position) const override {
    return path_of(entries[position]);
  }
  /// Throws the entry's problem, if it has one.
  [[nodiscard]] std::unique_ptr<ByteSource> open(int64_t position) const override {
    return open(entries[position]);
  }
  [[nodiscard]] const std::vector<std::string>& class_names() const override { return classes; }
  [[nodiscard]] int64_t label(int64_t position) const override {
    return entries[position].label.value_or(-1);
  }
  [[nodiscard]] std::string name(int64_t position) const override;
  [[nodiscard]] std::string identity(int64_t position) const override;
  void check_source_of(int64_t position) const override;
  [[nodiscard]] bool is_unchanged(int64_t position, uint64_t stamp) const override;

  [[nodiscard]] std::filesystem::path path_of(const Entry& entry) const {
    return sources[entry.source].path / entry.path;
  }
  [[nodiscard]] std::unique_ptr<ByteSource> open(const Entry& entry) const {
    return opener(entry)();
  }
  /// It may outlast the listing.
  [[nodiscard]] std::function<std::unique_ptr<ByteSource>()> opener(const Entry& entry) const;
  [[nodiscard]] std::vector<std::filesystem::path> source_paths() const;
  /// Throws if there is no image. `where` is what was scanned.
  void check_has_images(std::span<const std::filesystem::path> where) const;
  void forget_labels();

  /// The entries' positions in the order in which compressed tars give them. Empty if there is no
  /// such tar, and any order is as quick.
  [[nodiscard]] std::vector<uint32_t> stream_order() const;
};

std::string_view without_image_extension(std::string_view name);

/// Hidden names, and the folders that macOS, Windows, Synology and fsck leave.
bool is_clutter(std::string_view name);
/// Whether any of its parts is.
bool has_clutter(std::string_view path);

/// Whether this is the index or the list of a folder that `prep` or `apply` wrote.
bool marks_an_output(std::string_view name);

/// Removes the entries in each of `outputs` that holds copies of the other entries from `first` on,
/// as after `prep photos -o photos/small`. They are sorted, and of the listing's last source.
void leave_out_own_copies(Listing& listing, size_t first, std::span<const std::string> outputs);

/// Finds the folders without files, among paths that come in any order.
class EmptyFolders {
 public:
  /// With its slash.
  void add_folder(std::string_view folder) { folders_.emplace(folder); }
  void add_file(std::string_view path);
  /// Those below `prefix`, without that.
  [[nodiscard]] std::vector<std::string> below(std::string_view prefix) const;

 private:
  std::set<std::string, std::less<>> folders_;
  std::set<std::string, std::less<>> with_files_;
};

}  // namespace calotype
