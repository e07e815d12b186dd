#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "calotype/dataset/recipe.h"
#include "runtime/base/files/atomic_file.h"
#include "runtime/store/formats/record_list.h"

// The JSON index of a prepared dataset. docs/reference/formats.md describes it.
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
  RecordList rows = {};
  RecordList skipped = {};
  FolderFiles files = {};
  /// False if it is not what Calotype wrote: someone has edited it, or it is damaged.
  bool is_untouched = true;
};

/// An index that is yet to be written. It makes each record on demand, so that a long index is
/// never in memory whole.
struct IndexDraft {
  Json head;
  /// Of the files, skipped ones included.
  size_t count = 0;
  std::function<Record(size_t)> record_at;
};

/// Returns the hash of the file.
uint64_t write_index(AtomicFile& file, const IndexDraft& draft, const FolderFiles& files = {});

/// Whether both list files of the same content, names, order and labels.
bool has_same_rows(const Index& index, const IndexDraft& draft);

/// Whether an array's index is what write_index() would give.
bool is_current(const Index& index, const IndexDraft& draft);

Error damaged_index();

/// Throws ErrorCode::bad_data for one that makes no sense, or is of a later version.
Index parse_index(ByteSource& source);
Index parse_index(std::string_view text);
/// Its errors name the file.
Index read_index(const std::filesystem::path& path);

/// Whether the file is JSON that never was an index. Beside an output, a damaged file counts as its
/// index.
bool is_foreign_json(const std::filesystem::path& path, bool has_output);

/// These throw ErrorCode::bad_data.
Recipe recipe_in(const Index& index);
std::vector<std::string> classes_in(const Index& index);

/// Whether the rows are gray though the files have colour, and nobody asked for gray.
bool is_gray_by_default(const Index& index);
/// What another run takes as chosen, if it starts from this recipe.
inline Chosen chosen_in(const Index& index) {
  return {.color = !is_gray_by_default(index),
          .alpha = true,
          .depth = true,
          .scale = true,
          .is_color_inherited = true};
}

/// Where an index waits while its output is being put in place.
std::filesystem::path pending_path(const std::filesystem::path& index);

}  // namespace calotype
