#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "calotype/tensor/tensor.h"
#include "runtime/base/files/file.h"

// Maps a file into memory.
namespace calotype {

/// A whole file, mapped for reading. If someone shortens the file meanwhile, reading the lost part
/// raises SIGBUS.
class MappedFile {
 public:
  /// Errors name the file.
  explicit MappedFile(const std::filesystem::path& path);

  /// One that is open already.
  MappedFile(std::filesystem::path path, const Descriptor& file);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::span<const uint8_t> bytes() const { return {mapping_.get(), size_}; }

  /// A read-only tensor in C order that keeps the mapping alive; a copy if `offset` is not aligned.
  [[nodiscard]] Tensor tensor(uint64_t offset, const Dims& shape, DType dtype) const;

  /// Lets go of the pages under `part`, if it is of this file, so that one pass over a large file
  /// holds little memory. Reading them again still works.
  void release(std::span<const uint8_t> part) const;

  /// Asks the disk for the pages under `part`, without waiting.
  void prefetch(std::span<const uint8_t> part) const;

 private:
  void advise(std::span<const uint8_t> part, int advice) const;

  std::filesystem::path path_;
  std::shared_ptr<uint8_t> mapping_;
  size_t size_ = 0;
};

}  // namespace calotype
