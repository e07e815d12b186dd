#pragma once

#include <filesystem>

#include "runtime/base/files/file.h"
#include "runtime/base/function_ref.h"

// Locks that hold between machines, on NFS and SMB too. Both lock only regular files, NFS wants the
// file open for writing before it locks it exclusively, and SMB then refuses all other reads. So a
// lock is an empty file of its own.
namespace calotype {

class FileLock {
 public:
  enum class Mode { shared, exclusive };

  /// Holds nothing.
  FileLock() = default;
  /// Waits until the lock is free, or the work is interrupted. `on_wait` is called once, after half
  /// a second, and may throw. An exclusive lock makes the file and its folder; a shared lock on a
  /// file that is not there holds nothing. Throws if the file cannot be opened.
  FileLock(const std::filesystem::path& path, Mode mode, FunctionRef<void()> on_wait);
  FileLock(FileLock&&) = default;
  FileLock& operator=(FileLock&&) = default;
  ~FileLock();

  [[nodiscard]] bool is_taken() const { return static_cast<bool>(file_); }
  /// False where the file system has no locks, so that others may think that they hold it too.
  [[nodiscard]] bool is_real() const { return is_real_; }

 private:
  Descriptor file_;
  bool is_real_ = false;
};

}  // namespace calotype
