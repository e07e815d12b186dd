#include "runtime/store/formats/array_swap.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <ctime>

#include "calotype/core/warnings.h"
#include "runtime/base/files/file_lock.h"
#include "runtime/base/text.h"
#include "runtime/store/formats/index.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Keeps the renames of two processes apart.
class SwapLock {
 public:
  static fs::path path_for(const fs::path& array) { return work_path(array) / "swap"; }

  SwapLock(const fs::path& array, FileLock::Mode mode)
      : path_(path_for(array)),
        is_owner_(mode == FileLock::Mode::exclusive),
        lock_(path_, mode, [&] {
          warn("waiting for another run that is replacing " + printable(array.native()));
        }) {}
  SwapLock(const SwapLock&) = delete;
  SwapLock& operator=(const SwapLock&) = delete;

  ~SwapLock() {
    if (is_owner_) {
      unlink(path_.c_str());
      rmdir(path_.parent_path().c_str());
    }
  }

  [[nodiscard]] bool keeps_others_out() const { return is_owner_ && lock_.is_real(); }

 private:
  fs::path path_;
  bool is_owner_;
  FileLock lock_;
};

void set_time(const fs::path& path, const timespec& time) {
  const std::array times = {timespec{0, UTIME_OMIT}, time};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

void copy_time(const fs::path& from, const fs::path& to) {
  if (const std::optional<struct stat> status = status_of(from)) {
    set_time(to, status->st_mtim);
  }
}

}  // namespace

fs::path index_path(const fs::path& array) {
  return fs::path(array).replace_extension(".index.json");
}

fs::path work_path(const fs::path& array) {
  return follow_links(array).native() + ".partial";
}

void publish_array(const fs::path& path, const std::optional<fs::path>& rows,
                   AtomicFile& pending_index) {
  const SwapLock lock(path, FileLock::Mode::exclusive);
  const Descriptor folder = open_folder(folder_of(path));
  const fs::path index = index_path(path);
  const fs::path pending = pending_path(index);
  if (timespec now{}; rows && clock_gettime(CLOCK_REALTIME, &now) == 0) {
    // Finer than the clock that times writes, so that the next write shows however soon it comes.
    set_time(*rows, now);
  }
  pending_index.take_permissions_of(index);
  pending_index.commit();
  copy_time(rows.value_or(path), pending);
  fsync(folder.get());
  try {
    if (rows) {
      rename_file(*rows, follow_links(path));
    }
  } catch (const Error&) {
    unlink(pending.c_str());
    throw;
  }
  try {
    rename_file(pending, index);
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("{}. {} has been replaced all the same, and is whole; its new index is "
                            "{} until the dataset is next opened",
                            error.what(), printable(path.native()), printable(pending.native())),
                error.error_number());
  }
  fsync(folder.get());
}

fs::path settle_swap(const fs::path& array, bool may_write,
                     FunctionRef<bool(const fs::path&)> belongs_to_array) {
  fs::path index = index_path(array);
  const fs::path pending = pending_path(index);
  // A crash may also have left just the lock.
  if (!is_there(pending) && !id_of(SwapLock::path_for(array))) {
    return index;
  }
  const bool can_write =
      may_write && access(folder_of(array).c_str(), W_OK) == 0 &&
      access((id_of(work_path(array)) ? work_path(array) : folder_of(work_path(array))).c_str(),
             W_OK) == 0;
  const SwapLock lock(array, can_write ? FileLock::Mode::exclusive : FileLock::Mode::shared);
  const bool is_new = is_there(pending) && belongs_to_array(pending);
  if (lock.keeps_others_out()) {
    is_new ? std::rename(pending.c_str(), index.c_str()) : unlink(pending.c_str());
  }
  return is_new && is_there(pending) ? pending : index;
}

bool times_agree(const fs::path& array) {
  const std::optional<struct stat> of_array = status_of(array);
  const std::optional<struct stat> of_index = status_of(index_path(array));
  return of_array && of_index && modified_ns(*of_array) == modified_ns(*of_index);
}

void make_times_differ(const fs::path& array) {
  if (times_agree(array)) {
    set_time(array, {0, UTIME_NOW});
  }
}

void make_times_agree(const fs::path& array) {
  copy_time(array, index_path(array));
}

}  // namespace calotype
