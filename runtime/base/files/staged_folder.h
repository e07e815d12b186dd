#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "runtime/base/files/file_lock.h"

// Writes several files that get their names only when all are whole.
namespace calotype {

/// Without a slash or a dot at its end, and past any link. Throws if a file has the name.
std::filesystem::path output_folder(const std::filesystem::path& folder);

/// Removes these files, and the folders inside `folder` that this empties.
void remove_from_folder(const std::filesystem::path& folder, std::span<const std::string> names);

/// A hidden place for files that are to go into a folder together. One run holds it at a time, and
/// what was not published is removed with it.
class StagedFolder {
 public:
  explicit StagedFolder(const std::filesystem::path& folder);
  ~StagedFolder();
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  /// Where to write the file that will be `name` in the folder.
  [[nodiscard]] std::filesystem::path path_of(const std::string& name) const;

  /// Waits for the disk, then moves the files in. A new folder appears in one rename. An existing
  /// one may hold other files, so these go in one by one, and come out again if any fails.
  void publish(std::span<const std::string> names);

 private:
  void move_in(std::span<const std::string> names);

  std::filesystem::path folder_;
  bool folder_exists_;
  std::filesystem::path staging_;
  FileLock lock_;
};

}  // namespace calotype
