#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/files/staged_folder.h"
#include "runtime/sources/listing.h"
#include "runtime/store/formats/index.h"

namespace calotype {

/// A folder that gets an image for each of a listing's, from prep or apply. It replaces only what
/// an earlier run wrote, and nothing shows before publish().
class OutputFolder {
 public:
  /// Throws if two images would get one name. Unless it `writes`, it leaves the disk alone.
  OutputFolder(const std::filesystem::path& folder, const Listing& listing, Format format,
               bool writes = true);

  [[nodiscard]] const std::filesystem::path& path() const { return folder_; }
  [[nodiscard]] std::string name_of(size_t entry) const;

  /// For a file that an earlier run wrote. After a crash, two lists may differ about one file. A
  /// size of 0 is unknown.
  void note_earlier(const WrittenFile& file) { earlier_.emplace(file.path, file.fingerprint); }
  /// Empty if no run wrote the file, or someone has changed it since.
  [[nodiscard]] std::optional<Fingerprint> unchanged(const std::string& name) const;
  /// Throws if an image would replace a source, or unless it `overwrites`, someone else's file.
  void check_names(bool overwrites) const;

  /// From any thread.
  WrittenFile stage(size_t entry, std::span<const uint8_t> bytes);
  [[nodiscard]] std::filesystem::path staged_path(const std::string& name) const {
    return staged_->path_of(name);
  }

  /// Of the unchanged earlier files that are not `made`, it notes those that are `unwanted` for
  /// publish() to remove, and returns the others.
  FileList sort_out(const FileList& made, FunctionRef<bool(const WrittenFile&)> is_unwanted);
  enum class ListGoes : uint8_t { first, last };
  /// Moves in the staged images and the staged file `list`. Returns how many files it removed.
  size_t publish(const std::string& list, ListGoes when);
  [[nodiscard]] bool has_staged_any() const;

 private:
  void check_distinct_names() const;
  void check_name(const std::string& name, bool overwrites) const;
  [[nodiscard]] bool may_decode(size_t entry) const;

  std::filesystem::path folder_;
  const Listing& listing_;
  Format format_;
  /// Sorted.
  std::vector<FileId> sources_;
  std::multimap<std::string, Fingerprint> earlier_;
  std::unique_ptr<StagedFolder> staged_;
  /// For each entry. Threads set different ones, so they are no bits.
  std::vector<uint8_t> is_staged_;
  std::vector<std::string> leftovers_;
};

}  // namespace calotype
