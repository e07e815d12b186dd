#include "runtime/base/files/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "runtime/base/text.h"

namespace calotype {

namespace fs = std::filesystem;

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    close(number_);
  }
}

std::optional<struct stat> status_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::optional<FileId> id_of(const fs::path& path) {
  const std::optional<struct stat> status = status_of(path);
  return status ? std::optional(id_of(*status)) : std::nullopt;
}

bool is_there(const std::filesystem::path& path) {
  if (status_of(path)) {
    return true;
  }
  if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENAMETOOLONG) {
    throw file_failure("read", path, errno);
  }
  return false;
}

Error file_failure(std::string_view verb, const fs::path& path, int error_number) {
  return system_failure(fmt::format("cannot {} {}", verb, printable(path.native())), error_number);
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

fs::path follow_links(fs::path path) {
  constexpr int most_links = 40;
  for (int links = 0; links < most_links; ++links) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) {
      return path;
    }
    path = path.parent_path() / target;
    if (!path.has_filename()) {
      path = path.parent_path();
    }
  }
  throw file_failure("follow", path, ELOOP);
}

RegularFile open_regular_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  RegularFile file{Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY))};
  if (!file.descriptor || fstat(file.descriptor.get(), &file.status) != 0) {
    throw system_failure("cannot open", errno);
  }
  if (!S_ISREG(file.status.st_mode)) {
    throw Error(ErrorCode::io, "not a regular file");
  }
  return file;
}

std::optional<FileId> id_of(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? std::optional(id_of(status)) : std::nullopt;
}

uint64_t size_of_file(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? status.st_size : 0;
}

Descriptor open_folder(const fs::path& folder) {
  Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) {
    throw file_failure("open", folder, errno);
  }
  return opened;
}

void make_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw file_failure("create", folder, error.value());
  }
}

void rename_file(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) {
    throw file_failure("write", to, errno);
  }
}

std::string read_text(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) {
    throw file_failure("read", path, errno);
  }
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = read(file.get(), chunk.data(), chunk.size())) {
    if (count > 0) {
      text.append(chunk.data(), count);
    } else if (errno != EINTR) {
      throw file_failure("read", path, errno);
    }
  }
  return text;
}

size_t read_at(const Descriptor& file, uint64_t offset, std::span<uint8_t> bytes) noexcept {
  size_t done = 0;
  while (done < bytes.size()) {
    errno = 0;
    const ssize_t count = pread(file.get(), bytes.data() + done, bytes.size() - done,
                                static_cast<off_t>(offset + done));
    if (count > 0) {
      done += count;
    } else if (errno != EINTR) {
      break;
    }
  }
  return done;
}

void inherit_permissions(const Descriptor& file, const fs::path& path, mode_t extra) {
  if (const std::optional<struct stat> existing = status_of(path)) {
    // Only root may give a file away; for others this changes at most the group.
    [[maybe_unused]] const int ignored = fchown(file.get(), existing->st_uid, existing->st_gid);
    fchmod(file.get(), (existing->st_mode & 0777) | extra);
  }
}

std::optional<uint64_t> free_bytes_at(const fs::path& path) {
  struct statvfs disk{};
  if (statvfs(path.c_str(), &disk) == 0) {
    return disk.f_blocks > 0 ? std::optional(uint64_t{disk.f_bavail} * disk.f_frsize)
                             : std::nullopt;
  }
  return folder_of(path) == path ? std::nullopt : free_bytes_at(folder_of(path));
}

bool clone_file(const Descriptor& from, const Descriptor& to) {
  return ioctl(to.get(), FICLONE, from.get()) == 0;
}

void start_write_back(const Descriptor& file, uint64_t offset, uint64_t size) {
  // Only a hint: sync_file() reports any failure.
  sync_file_range(file.get(), static_cast<off_t>(offset), static_cast<off_t>(size),
                  SYNC_FILE_RANGE_WRITE);
}

void sync_file(const Descriptor& file, const fs::path& path) {
  if (fdatasync(file.get()) != 0 && errno != EINVAL) {
    throw file_failure("write", path, errno);
  }
}

void write_at(const Descriptor& file, uint64_t offset, std::span<const uint8_t> bytes,
              const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count >= 0) {
      offset += count;
      bytes = bytes.subspan(count);
    } else if (errno != EINTR) {
      throw file_failure("write", path, errno);
    }
  }
}

}  // namespace calotype
