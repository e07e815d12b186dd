#include "runtime/base/files/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include "runtime/base/interruption.h"

namespace calotype {

namespace {

/// None for a shared lock whose file is not there.
Descriptor open_lock_file(const std::filesystem::path& path, bool is_shared) {
  const std::filesystem::path folder = folder_of(path);
  for (;; stop_if_interrupted()) {
    if (!is_shared && mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
      throw file_failure("write", folder, errno);
    }
    const int access = is_shared ? O_RDONLY : O_RDWR | O_CREAT;
    Descriptor file(open(path.c_str(), access | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666));
    const int cause = errno;
    if (file || (is_shared && (cause == ENOENT || cause == ENOTDIR))) {
      return file;
    }
    // The last holder may have removed the folder just now.
    if (cause != ENOENT || follow_links(folder) != folder) {
      throw file_failure(is_shared ? "read" : "write", path, cause);
    }
  }
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path, Mode mode, FunctionRef<void()> on_wait) {
  const bool is_shared = mode == Mode::shared;
  const Stopwatch waited;
  for (bool has_said_so = false;; stop_if_interrupted()) {
    Descriptor file = open_lock_file(path, is_shared);
    if (!file) {
      return;
    }
    is_real_ = flock(file.get(), (is_shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
    // Linux's SMB client says EACCES for a lock that is held.
    const bool is_held = !is_real_ && (errno == EWOULDBLOCK || errno == EACCES || errno == EINTR);
    // Its holder removes the file at the end, and a lock on that file keeps nobody out.
    if (const std::optional<FileId> id = id_of(file); !is_held && id && id_of(path) == id) {
      file_ = std::move(file);
      return;
    }
    if (waited.seconds() > 0.5 && !std::exchange(has_said_so, true)) {
      on_wait();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

FileLock::~FileLock() {
  // Closing would not unlock it if another thread has forked meanwhile.
  if (file_) {
    flock(file_.get(), LOCK_UN);
  }
}

}  // namespace calotype
