#pragma once

#include <filesystem>
#include <optional>

#include "calotype/dataset/prep.h"
#include "runtime/sources/labels/classes.h"
#include "runtime/store/formats/index.h"

// What a run takes over from the dataset that it replaces, and whether it may replace it.
namespace calotype {

struct EarlierOutput {
  /// Nothing if there is none, or it is damaged.
  std::optional<Index> index = std::nullopt;
  /// Of that index, or else of an unfinished run.
  std::optional<Recipe> recipe = std::nullopt;
  std::vector<std::string> classes = {};
};

EarlierOutput read_earlier_output(const std::filesystem::path& output);

/// Such as "train.npy" beside "val.npy". `inputs` are the run's sources, list and table.
TrainClasses prepared_train_beside(const std::filesystem::path& output,
                                   std::span<const std::filesystem::path> inputs);

/// Tells which of an earlier run's source files were deleted or moved. Any other may come back, and
/// its copy in the output may be the only one.
class GoneFiles {
 public:
  GoneFiles(const Json& sources, const Listing& listing);

  /// For a file that the listing does not have.
  [[nodiscard]] bool has(int64_t source, const std::filesystem::path& path) const;

 private:
  /// Each with whether it is an archive that has been listed again.
  std::vector<std::pair<std::filesystem::path, bool>> sources_;
};

/// Throws if the output is an array that prep did not write, or a dataset of other images.
void check_replaceable(const std::filesystem::path& output, const EarlierOutput& earlier,
                       const Listing& listing);

/// What `apply` keeps beside its array, in place of an index.
inline std::filesystem::path applied_list_path(std::filesystem::path array) {
  return array.replace_extension(".applied.json");
}

/// For an output that `overwrite` would replace.
Error in_the_way(const std::filesystem::path& output, std::string_view cause);

inline Error not_ours(const std::filesystem::path& output) {
  return in_the_way(output, "would be overwritten, and Calotype did not write it");
}

inline Error would_overwrite_source(const std::filesystem::path& output) {
  return Error(ErrorCode::conflict, "is a source, and would be overwritten").about(output.native());
}

}  // namespace calotype
