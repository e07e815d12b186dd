#pragma once

#include <filesystem>
#include <span>

#include "runtime/dataset/prep/prep_job.h"
#include "runtime/io/atomic_file.h"

// The JSON index of a prepared dataset. docs/formats.md describes it.
namespace calotype {

inline constexpr int index_version = 1;

/// An image in an output folder.
struct WrittenFile {
  std::string path;
  Fingerprint fingerprint;
};
using FileList = std::vector<WrittenFile>;

struct FolderFiles {
  /// One for each row.
  FileList of_rows;
  FileList of_earlier_runs;
};

struct Index {
  /// Every member but the lists below and the checksum.
  Json head;
  std::vector<Record> rows = {};
  std::vector<Record> skipped = {};
  FolderFiles files = {};
  /// False if it is not what Calotype wrote: someone has edited it, or it is damaged.
  bool is_untouched = true;
};

/// The members of `output` describe what the index belongs to, and go at its top level.
void write_index(AtomicFile& file, const PrepJob& job, const Json& output,
                 const FolderFiles& files = {});

/// Whether `index` lists the job's files with the same content, names, order and labels.
bool has_same_rows(const Index& index, const PrepJob& job);

/// Whether an array's index is what write_index() would give.
bool is_current(const Index& index, const PrepJob& job, const Json& output);

/// Throws ErrorCode::bad_data for one that makes no sense, or is of a later version.
Index parse_index(std::string_view text);
/// Its errors name the file.
Index read_index(const std::filesystem::path& path);

/// These throw ErrorCode::bad_data.
Recipe recipe_in(const Index& index);
std::vector<std::string> classes_in(const Index& index);

/// Where an index waits while its output is being put in place.
std::filesystem::path pending_path(const std::filesystem::path& index);

}  // namespace calotype
