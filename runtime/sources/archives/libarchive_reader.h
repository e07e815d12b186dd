#pragma once

#include <archive.h>

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "runtime/base/files/byte_source.h"

namespace calotype {

/// A libarchive handle that reads a ByteSource. Choose its formats, and then open() it.
class LibarchiveReader {
 public:
  /// Reads from `begin` up to `end`, in blocks of `block_size`.
  LibarchiveReader(ByteSource& source, uint64_t begin, uint64_t end, size_t block_size);
  LibarchiveReader(const LibarchiveReader&) = delete;
  LibarchiveReader& operator=(const LibarchiveReader&) = delete;
  ~LibarchiveReader() = default;

  [[nodiscard]] archive* get() const { return handle_.get(); }
  /// Returns libarchive's status.
  int open();

  /// Fills `bytes` from the current member, and returns how many it filled, or -1.
  [[nodiscard]] int64_t read(std::span<uint8_t> bytes) const;

  /// libarchive's words for its latest failure. Throws if the source itself has failed.
  [[nodiscard]] std::string cause() const;
  /// Whether libarchive has asked for bytes past the end.
  [[nodiscard]] bool hit_end() const { return hit_end_; }

 private:
  ByteSource& source_;
  uint64_t position_;
  uint64_t end_;
  std::vector<uint8_t> block_;
  bool hit_end_ = false;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

}  // namespace calotype
