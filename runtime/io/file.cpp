#include "calotype/io/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "calotype/core/text.h"

namespace calotype {

namespace fs = std::filesystem;

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    close(number_);
  }
}

std::optional<FileId> id_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(id_of(status)) : std::nullopt;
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
