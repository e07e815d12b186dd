#pragma once

#include <filesystem>
#include <span>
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

/// Whether the start of a sample's JSON is a number, or has a key such as "label".
bool holds_a_label(std::string_view json);

/// The ".cls" files of one source.
class ShardLabels {
 public:
  /// In the source's order.
  void add(std::string_view name, std::string_view text);

  [[nodiscard]] size_t size() const { return items_.size(); }

 private:
  friend bool label_shard(Listing& listing, size_t first, ShardLabels& labels, bool is_lenient);

  struct Item {
    /// The name without its extension.
    std::string_view base;
    size_t number;
    /// Nothing if the text is no label.
    std::optional<int> label;
  };

  /// The labels of the sample that an image belongs to, once the items are sorted.
  [[nodiscard]] std::span<const Item> of_image(std::string_view path) const;

  TextStore bases_;
  std::vector<Item> items_;
};

/// If any of the entries from `first` on has a ".cls", gives each its label and returns true. The
/// entries are in the source's order. A sample's further images, such as "x.seg.png", are removed.
/// Unless `is_lenient`, it throws for a sample with several labels, or with a word as its label.
bool label_shard(Listing& listing, size_t first, ShardLabels& labels, bool is_lenient);

/// Removes "x.seg.png" and its like, where "x.jpg" is there too.
void leave_out_masks(Listing& listing, size_t first);

}  // namespace calotype
