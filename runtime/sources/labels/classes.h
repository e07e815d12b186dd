#pragma once

#include <span>
#include <string>
#include <vector>

#include "calotype/sources/options.h"
#include "runtime/sources/listing.h"

// Turns the labels that each source gives into one numbering.
namespace calotype {

/// What a source's labels stand for. Without names, the numbers name themselves.
struct LabelSet {
  std::vector<std::string> names = {};
  /// Whether the names come with their numbers, and are not to be sorted.
  bool keeps_order = false;
};

/// Labels each entry by its first-level folder, unless its source has labels of its own.
LabelSet label_by_folders(Listing& listing, ClassOrder order);

/// Fills in the listing's classes, and gives the entries their final labels. There is a set for
/// each source. The `given` classes keep their numbers.
void number_classes(Listing& listing, std::span<const LabelSet* const> sets,
                    const std::vector<std::string>& given);

/// Where class folders do not get the numbers that their owner may expect. `folders` are the paths
/// of all first-level folders, with images or without.
void warn_of_class_folders(Listing& listing, std::span<const std::filesystem::path> folders);

}  // namespace calotype
