#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calotype/sources/options.h"
#include "runtime/sources/labels/classes.h"
#include "runtime/sources/listing.h"

// Lists the images of folders and archives, with their classes.
namespace calotype {

struct ScanOptions {
  SourceOptions sources = {};
  /// A folder to leave out: the output.
  std::optional<FileId> excluded = std::nullopt;
  /// The output's own files and folders, which do not count as ignored.
  std::vector<FileId> uncounted = {};
  /// As in PrepOptions.
  std::filesystem::path list = {};
  KnownClasses known = {};
  /// Whether the caller reads in Listing::stream_order(). If not, a compressed tar is refused.
  bool takes_streams = false;
  /// Where the targets are: the headings in the table, or without one the sidecars' suffixes.
  std::vector<std::string> columns = {};
  /// False for masks and the like. Folders that may be no classes then give no labels, where they
  /// would be refused.
  bool needs_labels = true;
};

/// Finds the images in files, folders and archives. It follows links, but not in circles.
Listing scan(std::span<const std::filesystem::path> sources, const ScanOptions& options = {});

}  // namespace calotype
