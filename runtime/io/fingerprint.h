#pragma once

#include <cstdint>

#include "runtime/io/byte_source.h"
#include "runtime/io/hash.h"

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

/// Changes when a file is written or replaced. Size and time alone would not: files from one
/// archive may share both.
uint64_t stamp_of(const struct stat& status);

/// A file that hashes its bytes as a decoder reads them, so that the file is read only once.
class FingerprintedFile final : public FileSource {
 public:
  using FileSource::FileSource;

  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override;

  /// Reads whatever is not hashed yet. Throws if the file has been written since it was opened.
  Fingerprint fingerprint();

 private:
  Hasher hasher_;
  uint64_t hashed_ = 0;
};

}  // namespace calotype
