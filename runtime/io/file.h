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

/// Nanoseconds since 1970. Unsigned on the way, so that a date centuries off cannot overflow.
inline int64_t modified_ns(const struct stat& status) {
  return static_cast<int64_t>(static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                              status.st_mtim.tv_nsec);
}

/// Follows links. Empty if there is no such file.
std::optional<FileId> id_of(const std::filesystem::path& path);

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

Descriptor open_folder(const std::filesystem::path& folder);
void make_folders(const std::filesystem::path& folder);
void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);
std::string read_text(const std::filesystem::path& path);

/// Writes all the bytes. `path` is for the error.
void write_at(const Descriptor& file, uint64_t offset, std::span<const uint8_t> bytes,
              const std::filesystem::path& path);

inline std::span<const uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace calotype
