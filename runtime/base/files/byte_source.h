#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "runtime/base/files/file.h"

// Where encoded bytes come from: a file, a range of a file, or memory. Errors give the cause, and
// leave the source's name to the caller.
namespace calotype {

/// Which version of a file, or of an archive's member, a source is.
struct SourceVersion {
  int64_t modified_ns = 0;
  /// stamp_of() the file.
  uint64_t stamp = 0;
};

/// Changes when a file is written or replaced. Size and time alone would not: files from one
/// archive may share both.
uint64_t stamp_of(const struct stat& status);

class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  [[nodiscard]] virtual uint64_t size() const = 0;

  /// Fills `bytes` from `offset` on, and returns how many it filled: fewer only at the end.
  virtual size_t read_at(uint64_t offset, std::span<uint8_t> bytes) = 0;

  /// All the bytes if they are in memory already, so that a reader need not copy them; else empty.
  [[nodiscard]] virtual std::span<const uint8_t> in_memory() const { return {}; }

  /// Throws if the source has been written since it was opened.
  [[nodiscard]] virtual SourceVersion version() const { return {}; }
};

/// A whole file, at the size that it had when it was opened.
class FileSource final : public ByteSource {
 public:
  /// Refuses anything but a regular file.
  explicit FileSource(const std::filesystem::path& path) : file_(open_regular_file(path)) {}

  [[nodiscard]] uint64_t size() const override { return file_.status.st_size; }
  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override;
  [[nodiscard]] SourceVersion version() const override;

  [[nodiscard]] const RegularFile& file() const { return file_; }

 private:
  RegularFile file_;
};

/// A part of another source, such as one member of an archive. `whole` must outlive it. Ranges of
/// one FileSource may be read from several threads at once.
class RangeSource final : public ByteSource {
 public:
  /// Throws ErrorCode::bad_data if the range does not lie inside `whole`.
  RangeSource(ByteSource& whole, uint64_t offset, uint64_t size);

  [[nodiscard]] uint64_t size() const override { return size_; }
  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override;
  [[nodiscard]] std::span<const uint8_t> in_memory() const override;

 private:
  ByteSource& whole_;
  uint64_t offset_;
  uint64_t size_;
};

/// The caller's memory, which must outlive the source unless `owner` keeps it.
class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::span<const uint8_t> bytes, std::shared_ptr<const void> owner = nullptr)
      : bytes_(bytes), owner_(std::move(owner)) {}

  [[nodiscard]] uint64_t size() const override { return bytes_.size(); }
  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override;
  [[nodiscard]] std::span<const uint8_t> in_memory() const override { return bytes_; }

 private:
  std::span<const uint8_t> bytes_;
  std::shared_ptr<const void> owner_;
};

/// Hands out a text in pieces of whole lines, so that a long one is never in memory whole.
class LinePieces {
 public:
  explicit LinePieces(ByteSource& source) : source_(source) {}

  /// Empty at the end. Only the last piece may lack a line break. It lasts until the next call.
  std::string_view next();

 private:
  ByteSource& source_;
  uint64_t offset_ = 0;
  std::string buffer_;
  size_t handed_out_ = 0;
};

/// How many of the `wanted` bytes from `offset` on lie inside `source`.
size_t bytes_inside(const ByteSource& source, uint64_t offset, uint64_t wanted);

}  // namespace calotype
