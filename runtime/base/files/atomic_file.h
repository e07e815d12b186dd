#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "runtime/base/files/file.h"

// Writes a file that gets its name only when it is whole.
namespace calotype {

/// Throws if `path` is a folder, a device or the like, which a rename must not replace.
void check_regular_or_absent(const std::filesystem::path& path);

/// A file that gets its name only when it is whole. Until then it has no name at all where the file
/// system allows that, so even a killed process leaves nothing behind.
class AtomicFile {
 public:
  /// Writes through a link at `path`, and keeps the owner and permissions of a file that is there.
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  /// And the owner, if there is such a file.
  void take_permissions_of(const std::filesystem::path& other) {
    inherit_permissions(file_, other);
  }

  /// Throws if the disk clearly cannot take that many more bytes.
  void check_room_for(uint64_t bytes) const;
  /// Threads may write different ranges at once.
  void write_at(uint64_t offset, std::span<const uint8_t> bytes);
  /// Starts moving a range to the disk, so that sync() has little left to wait for.
  void start_write_back(uint64_t offset, uint64_t size);
  /// Waits for the disk, and reports what it refused.
  void sync();
  /// Syncs, then replaces whatever has the name.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor file_;
};

}  // namespace calotype
