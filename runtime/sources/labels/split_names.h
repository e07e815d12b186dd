#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// The names of a dataset's splits, such as "val", "train2017" and "seg_test.zip".
namespace calotype {

/// The word in `name` that names a split, in lower case. Empty if there is none.
std::string split_word_in(std::string_view name);

/// The training set beside a held-out split: "data/train/images" for "data/val/images", or all its
/// shards for "val-0.tar". Empty if there is none. A path inside an archive is not looked for.
std::vector<std::filesystem::path> train_beside(const std::filesystem::path& split);

}  // namespace calotype
