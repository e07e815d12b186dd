#include "runtime/base/files/atomic_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <random>

namespace calotype {
namespace {

namespace fs = std::filesystem;

fs::path temporary_name(const fs::path& path) {
  std::random_device random;
  return folder_of(path) / fmt::format(".calotype-{:08x}{:08x}.tmp", random(), random());
}

std::string proc_path(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

}  // namespace

void check_regular_or_absent(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error(ErrorCode::conflict, "exists and is not a regular file").about(path.native());
  }
}

AtomicFile::AtomicFile(const fs::path& path) : path_(follow_links(path)) {
  if (!status_of(path_) && errno != ENOENT) {
    throw file_failure("write", path, errno);
  }
  check_regular_or_absent(path);
  file_ = Descriptor(open(folder_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!file_ || access(proc_path(file_).c_str(), F_OK) != 0) {
    temporary_ = temporary_name(path_);
    file_ = Descriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (!file_) {
      throw file_failure("write", path, errno);
    }
  }
  inherit_permissions(file_, path_);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) {
    unlink(temporary_.c_str());
  }
}

void AtomicFile::check_room_for(uint64_t bytes) const {
  struct statvfs disk{};
  // Some file systems give no size, and others compress, so this only stops the hopeless.
  if (fstatvfs(file_.get(), &disk) == 0 && disk.f_blocks > 0 &&
      bytes / disk.f_frsize > disk.f_blocks) {
    throw Error(ErrorCode::too_large, fmt::format("{} bytes are more than its whole disk", bytes))
        .about(path_.native());
  }
}

void AtomicFile::write_at(uint64_t offset, std::span<const uint8_t> bytes) {
  calotype::write_at(file_, offset, bytes, path_);
}

void AtomicFile::start_write_back(uint64_t offset, uint64_t size) {
  calotype::start_write_back(file_, offset, size);
}

void AtomicFile::sync() {
  sync_file(file_, path_);
}

void AtomicFile::commit() {
  sync();
  if (temporary_.empty()) {
    const auto link_as = [&](const fs::path& name) {
      return linkat(AT_FDCWD, proc_path(file_).c_str(), AT_FDCWD, name.c_str(),
                    AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(path_)) {
      return;
    }
    // A link cannot replace a file, so it takes a rename as well.
    const fs::path name = temporary_name(path_);
    if (!link_as(name)) {
      throw file_failure("write", path_, errno);
    }
    temporary_ = name;
  }
  rename_file(temporary_, path_);
  temporary_.clear();
}

}  // namespace calotype
