#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "runtime/io/file.h"
#include "runtime/io/hash.h"

namespace calotype {

/// What tells one version of a file from another.
struct Fingerprint {
  uint64_t size = 0;
  int64_t modified_ns = 0;
  uint64_t hash = 0;
  /// stamp_of() the file when it was opened.
  uint64_t stamp = 0;

  bool operator==(const Fingerprint&) const = default;
};

/// Changes when a file is written or replaced. Size and time alone would not: files from one
/// archive may share both.
uint64_t stamp_of(const struct stat& status);

/// Reads one file after another through the same buffer. Its errors give the cause and leave the
/// file's name to the caller.
class InputFile {
 public:
  static constexpr size_t header_chunk = 8 << 10;
  static constexpr size_t image_chunk = 256 << 10;

  explicit InputFile(size_t chunk_size) : chunk_size_(chunk_size), buffer_(chunk_size) {}

  /// Reads the first chunk. Refuses anything but a regular file.
  void open(const std::filesystem::path& path);

  /// The first chunk, until next() has been called twice.
  [[nodiscard]] std::span<const uint8_t> head() const { return {buffer_.data(), filled_}; }

  /// The next chunk, beginning with the first; empty at the end or after a read error. It does not
  /// throw, so a C library's callback can use it.
  std::span<const uint8_t> next() noexcept;

  /// In place of next(): copies the next bytes. Returns how many there were.
  size_t read(std::span<uint8_t> bytes) noexcept;

  /// Makes the latest chunk reach to the file's end, and returns it. It may move.
  std::span<const uint8_t> extend();
  /// What read() has yet to take of the latest chunk.
  [[nodiscard]] std::span<const uint8_t> uncopied() const { return uncopied_; }
  /// Frees what extend() has added, if it is more than `bytes`. The latest chunk is then lost.
  void trim(size_t bytes);

  /// These read anywhere, without disturbing the others, and stop at the file's end.
  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) noexcept;
  std::vector<uint8_t> read_part(uint64_t offset, uint64_t size);

  /// Throws if a read has failed.
  void check() const;

  /// Reads whatever is left. Throws if the file has been written since it was opened.
  Fingerprint fingerprint();

  [[nodiscard]] uint64_t size() const { return fingerprint_.size; }
  /// The time spent on opening, reading and hashing this file.
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  void fill() noexcept;
  void fill_up_to(size_t end) noexcept;

  size_t chunk_size_;
  std::vector<uint8_t> buffer_;
  Descriptor file_;
  Hasher hasher_;
  Fingerprint fingerprint_;
  size_t filled_ = 0;
  uint64_t bytes_read_ = 0;
  std::span<const uint8_t> uncopied_;
  bool head_unread_ = false;
  bool at_end_ = false;
  int read_error_ = 0;
  double seconds_ = 0;
};

}  // namespace calotype
