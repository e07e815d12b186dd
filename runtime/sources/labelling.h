#pragma once

#include <functional>
#include <map>

#include "runtime/sources/archive_scan.h"
#include "runtime/sources/scan.h"

// Gives the entries that a scan has found their labels.
namespace calotype {

/// What a scan has learned about labels on its way.
struct LabelClues {
  /// By the source's number.
  std::map<size_t, LabelSet> own_labels;
  std::map<size_t, ShardSigns> json_shards;
  /// Whether the sources are folders with different names.
  bool has_several_folders = false;
};

/// Returns the classes of other sources.
using ListClasses = std::function<std::vector<std::string>(std::span<const std::filesystem::path>,
                                                           const ScanOptions&)>;

/// `list_classes` is for the training set beside a split. It may be empty.
void label_listing(Listing& listing, std::span<const std::filesystem::path> sources,
                   const ScanOptions& options, LabelClues clues, const ListClasses& list_classes);

}  // namespace calotype
