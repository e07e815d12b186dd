#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/io/file.h"

// Lists the images of a folder, with their classes.
namespace calotype {

/// The index inside a folder that prep wrote. Hidden, so that loaders see only the images.
inline constexpr std::string_view folder_index_name = ".calotype-index.json";

/// A file that is an image by name or by content, or a folder that could not be read.
struct Entry {
  int source = 0;
  /// Relative to the source. A folder's ends in a slash.
  std::string path;
  std::optional<int> label = std::nullopt;
  FileId id = {};
  /// Why it is already known to be unreadable; usually empty.
  std::string problem = {};
  /// stamp_of() and changed_ns() when it was found.
  uint64_t stamp = 0;
  int64_t changed_ns = 0;
  /// A line of a list that names no file. It makes no class.
  bool is_missing = false;
};

struct Listing {
  /// Folders. A source that is a single file stands here as the folder that holds it.
  std::vector<std::filesystem::path> sources;
  /// The first-level folders that hold images, sorted and merged across sources, after any given.
  std::vector<std::string> classes;
  /// In the order of the sources, then of the bytes of the path.
  std::vector<Entry> entries;
  /// Files that are not images, and hidden files and folders.
  size_t ignored = 0;
  /// Where the listing may not be what the user expects.
  std::vector<std::string> warnings;

  [[nodiscard]] std::filesystem::path path_of(const Entry& entry) const {
    return sources[entry.source] / entry.path;
  }
};

struct ScanOptions {
  /// A folder to leave out: the output.
  std::optional<FileId> excluded = std::nullopt;
  /// Called for each name. It may throw, to stop the scan.
  std::function<void()> checkpoint = {};
  /// The output's own files and folders, which do not count as ignored.
  std::vector<FileId> uncounted = {};
  /// As in PrepOptions.
  std::filesystem::path list = {};
  std::vector<std::string> classes = {};
};

/// Finds the images in files and folders. It follows links, but not in circles.
Listing scan(std::span<const std::filesystem::path> sources, const ScanOptions& options = {});

}  // namespace calotype
