#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// The names of a dataset's splits, such as "val", "train2017" and "seg_test.zip".
namespace calotype {

/// The word in `name` that names a split, in lower case. Empty if there is none.
std::string split_word_in(std::string_view name);

/// What the training set beside a held-out split may be called: "data/train/images" for
/// "data/val/images". Empty if the path's last two parts name no such split.
std::vector<std::filesystem::path> train_paths_beside(const std::filesystem::path& path);

}  // namespace calotype
