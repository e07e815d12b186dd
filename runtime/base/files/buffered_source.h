#pragma once

#include "runtime/base/files/byte_source.h"
#include "runtime/base/image_buffer.h"

namespace calotype {

/// The bytes of a file or a member, in memory of its own. Its maker fills room().
class BufferedSource final : public ByteSource {
 public:
  explicit BufferedSource(size_t size) : bytes_(buffer_.reserve(size), size) {}

  [[nodiscard]] std::span<uint8_t> room() const { return bytes_; }
  void set_version(const SourceVersion& version) { version_ = version; }

  [[nodiscard]] uint64_t size() const override { return bytes_.size(); }
  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override {
    return MemorySource(bytes_).read_at(offset, bytes);
  }
  [[nodiscard]] std::span<const uint8_t> in_memory() const override { return bytes_; }
  [[nodiscard]] SourceVersion version() const override { return version_; }

 private:
  ImageBuffer buffer_;
  std::span<uint8_t> bytes_;
  SourceVersion version_;
};

}  // namespace calotype
