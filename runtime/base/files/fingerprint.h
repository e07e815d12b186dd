#pragma once

#include <cstdint>
#include <memory>

#include "runtime/base/files/byte_source.h"
#include "runtime/base/files/hash.h"

// How `prep` recognises a file that it has seen before.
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

/// Hashes a source as a decoder reads it, so that it is read only once.
class FingerprintedSource final : public ByteSource {
 public:
  explicit FingerprintedSource(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  [[nodiscard]] uint64_t size() const override { return source_->size(); }
  [[nodiscard]] std::span<const uint8_t> in_memory() const override { return source_->in_memory(); }
  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override;

  /// Reads whatever is not hashed yet. Throws if the source has been written since it was opened.
  Fingerprint fingerprint();

 private:
  std::unique_ptr<ByteSource> source_;
  Hasher hasher_;
  uint64_t hashed_ = 0;
};

}  // namespace calotype
