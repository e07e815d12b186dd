#pragma once

#include <sys/stat.h>

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "calotype/core/error.h"

// Open files, with errors that name the cause.
namespace calotype {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// The same for every name of one file.
struct FileId {
  dev_t device = 0;
  ino_t inode = 0;

  auto operator<=>(const FileId&) const = default;
};

inline FileId id_of(const struct stat& status) {
  return {status.st_dev, status.st_ino};
}

/// Unsigned on the way, so that a date centuries off cannot overflow.
inline int64_t nanoseconds_of(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

inline int64_t modified_ns(const struct stat& status) {
  return nanoseconds_of(status.st_mtim);
}

/// Unlike that time, no program can set this one.
inline int64_t changed_ns(const struct stat& status) {
  return nanoseconds_of(status.st_ctim);
}

/// Follows links. Empty if there is no such file.
std::optional<struct stat> status_of(const std::filesystem::path& path);
std::optional<FileId> id_of(const std::filesystem::path& path);

/// Unlike id_of(), it does not take a failure of the system for absence, but throws.
bool is_there(const std::filesystem::path& path);

/// "cannot <verb> <path>: <the system's reason>".
Error file_failure(std::string_view verb, const std::filesystem::path& path, int error_number);

/// The folder that holds `path`; "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// Where a write to `path` belongs: the end of its chain of links, even if nothing is there yet.
std::filesystem::path follow_links(std::filesystem::path path);

struct RegularFile {
  Descriptor descriptor;
  struct stat status = {};
};

/// For reading. Errors give the cause and leave the file's name to the caller.
RegularFile open_regular_file(const std::filesystem::path& path);

std::optional<FileId> id_of(const Descriptor& file);
/// 0 if the system does not say.
uint64_t size_of_file(const Descriptor& file);

Descriptor open_folder(const std::filesystem::path& folder);
void make_folders(const std::filesystem::path& folder);
void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);
std::string read_text(const std::filesystem::path& path);

/// Returns how many bytes it read. If not all, errno is the cause, or 0 at the file's end.
size_t read_at(const Descriptor& file, uint64_t offset, std::span<uint8_t> bytes) noexcept;

/// Gives `file` the owner and permissions of the file at `path`, if there is one, and `extra`.
void inherit_permissions(const Descriptor& file, const std::filesystem::path& path,
                         mode_t extra = 0);

/// On the disk that holds `path`, or would. Empty if its file system does not say.
std::optional<uint64_t> free_bytes_at(const std::filesystem::path& path);

/// Makes `to` share the blocks of `from`, which Btrfs, XFS and ZFS can. False where that fails.
bool clone_file(const Descriptor& from, const Descriptor& to);

/// Starts moving a range to the disk, so that sync_file() has little left to wait for.
void start_write_back(const Descriptor& file, uint64_t offset, uint64_t size);

/// Waits for the disk, and reports what it refused. `path` is for the error.
void sync_file(const Descriptor& file, const std::filesystem::path& path);

/// Writes all the bytes. `path` is for the error.
void write_at(const Descriptor& file, uint64_t offset, std::span<const uint8_t> bytes,
              const std::filesystem::path& path);

/// Of up to four bytes.
inline uint32_t little_endian(std::span<const uint8_t> bytes) {
  uint32_t number = 0;
  for (size_t k = 0; k < bytes.size(); ++k) {
    number |= uint32_t{bytes[k]} << (8 * k);
  }
  return number;
}

inline std::span<const uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace calotype
