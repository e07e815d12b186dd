#pragma once

#include <filesystem>
#include <vector>

#include "calotype/dataset/prep.h"
#include "calotype/tensor/tensor.h"
#include "runtime/compare/measure/statistics.h"
#include "runtime/sources/listing.h"

// The user's own pictures as the input of a comparison.
namespace calotype::measure {

/// Some of a folder's pictures, decoded as `prep` would.
struct Photos {
  std::filesystem::path folder;
  /// How many the folder holds.
  size_t found = 0;
  Color color = Color::gray;
  std::vector<std::filesystem::path> paths = {};
  /// (H, W, C).
  std::vector<Tensor> pictures = {};
  /// Of those that were tried.
  std::vector<SkippedFile> skipped = {};
  /// Reading and decoding all of `paths`, on one thread and on threads().
  Timing decoding_alone = {};
  Timing decoding = {};
  /// Where the pictures came from.
  Listing chosen = {};
};

/// Takes up to about 64 MB of pictures, from all over the folder.
Photos load_photos(const std::filesystem::path& folder, Color color, size_t most_pictures = 16);

void time_decoding(Photos& photos, double seconds);

}  // namespace calotype::measure
