#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "runtime/base/files/byte_source.h"

// Buffered reading for the decoders.
namespace calotype {

/// Hands a ByteSource to a decoder in chunks. It reads one source after another through the same
/// buffer, and copies nothing from a source that is in memory.
class ByteReader {
 public:
  static constexpr size_t header_chunk = 8 << 10;
  static constexpr size_t image_chunk = 256 << 10;

  explicit ByteReader(size_t chunk_size) : chunk_size_(chunk_size) {}
  ByteReader(ByteSource& source, size_t chunk_size) : chunk_size_(chunk_size) { open(source); }

  /// Reads the first chunk. `source` must last for as long as it is read.
  void open(ByteSource& source);

  /// The first chunk, until next() has been called twice.
  [[nodiscard]] std::span<const uint8_t> head() const { return chunk_; }

  /// The next chunk, beginning with the first; empty at the end or after a read error. It does not
  /// throw, so a C library's callback can use it.
  std::span<const uint8_t> next() noexcept;

  /// In place of next(): copies the next bytes. Returns how many there were.
  size_t read(std::span<uint8_t> bytes) noexcept;

  /// Makes the latest chunk reach to the source's end, and returns it. The chunk may move.
  std::span<const uint8_t> extend();
  /// The part of the latest chunk that read() has not taken yet.
  [[nodiscard]] std::span<const uint8_t> uncopied() const { return uncopied_; }
  /// Frees the buffer if extend() has grown it by more than `bytes`. The latest chunk is then lost.
  void trim(size_t bytes);

  /// These two read anywhere, leave the chunks as they are, and stop at the source's end.
  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) noexcept;
  std::vector<uint8_t> read_part(uint64_t offset, uint64_t size);

  /// Throws if a read has failed.
  void check() const;

  [[nodiscard]] uint64_t size() const { return source_->size(); }
  /// The time spent in reading this source.
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  /// Grows the latest chunk to `size` bytes, or to the source's end. The buffer has room for that.
  void fill_chunk(size_t size) noexcept;
  void make_room(size_t size);

  size_t chunk_size_;
  std::vector<uint8_t> buffer_;
  ByteSource* source_ = nullptr;
  uint64_t chunk_offset_ = 0;
  std::span<const uint8_t> chunk_;
  std::span<const uint8_t> uncopied_;
  bool head_unread_ = false;
  std::exception_ptr failure_;
  double seconds_ = 0;
};

}  // namespace calotype
