#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/sources/listing.h"

// WebDataset's conventions: members that share a key are one sample, and its ".cls" is its label.
namespace calotype {

/// "train-{000..002}.tar" gives three names, and "{a,b}.tar" or "a.tar::b.tar" two. Without braces,
/// the name itself.
std::vector<std::string> expand_braces(const std::string& pattern);

/// The name up to the first dot of its last part.
std::string_view shard_key_of(std::string_view name);

bool is_shard_label(std::string_view name);

/// The ".cls" members of one archive.
class ShardLabels {
 public:
  /// In the archive's order.
  void add(std::string_view name, std::string_view text);

 private:
  friend bool label_shard(Listing& listing, size_t first, ShardLabels& labels);

  struct Item {
    std::string_view key;
    size_t number;
    /// Nothing if the text is no label.
    std::optional<int> label;
  };

  TextStore keys_;
  std::vector<Item> items_;
};

/// If any of the entries from `first` on has a ".cls", gives each its label and returns true. The
/// entries are in the archive's order. A sample's further images, such as "x.seg.png", are removed.
bool label_shard(Listing& listing, size_t first, ShardLabels& labels);

}  // namespace calotype
