#pragma once

#include <filesystem>
#include <span>

#include "calotype/dataset/loader.h"
#include "calotype/dataset/recipe.h"
#include "calotype/dataset/scan.h"
#include "calotype/io/atomic_file.h"
#include "calotype/io/json.h"

// The JSON index of a prepared dataset. docs/formats.md describes it.
namespace calotype {

inline constexpr int index_version = 1;

struct IndexContents {
  const Recipe& recipe;
  const Listing& listing;
  /// One for each entry of the listing.
  std::span<const Outcome> outcomes;
};

/// An image in an output folder.
struct WrittenFile {
  std::string path;
  Fingerprint fingerprint;
};
using FileList = std::vector<WrittenFile>;

struct FolderFiles {
  std::span<const WrittenFile> of_rows;
  std::span<const WrittenFile> of_earlier_runs;
};

/// The members of `output` describe what the index belongs to, and go at its top level.
void write_index(AtomicFile& file, const IndexContents& contents, const Json& output,
                 const FolderFiles& files = {});

/// Everything but the rows. Refuses a damaged index, and one of a later version.
Json read_index(const std::filesystem::path& path);

/// Every image that a folder's index lists, of its own run or an earlier one.
FileList read_written_files(const std::filesystem::path& path);

Error damaged_index(const std::filesystem::path& path);

/// Where an index waits while its output is being put in place.
std::filesystem::path pending_path(const std::filesystem::path& index);

}  // namespace calotype
