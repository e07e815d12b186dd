#include "runtime/base/files/fingerprint.h"

#include <vector>

#include "runtime/base/interruption.h"

namespace calotype {

size_t FingerprintedSource::read_at(uint64_t offset, std::span<uint8_t> bytes) {
  const size_t count = source_->read_at(offset, bytes);
  if (offset <= hashed_ && hashed_ < offset + count) {
    hasher_.add(bytes.first(count).subspan(hashed_ - offset));
    hashed_ = offset + count;
  }
  return count;
}

Fingerprint FingerprintedSource::fingerprint() {
  if (const std::span<const uint8_t> all = in_memory(); !all.empty()) {
    hasher_.add(all.subspan(std::exchange(hashed_, all.size())));
  }
  std::vector<uint8_t> chunk(bytes_inside(*this, hashed_, 64 << 10));
  while (hashed_ < size() && read_at(hashed_, chunk) > 0) {
    stop_if_interrupted();
  }
  const SourceVersion version = source_->version();
  return {size(), version.modified_ns, hasher_.value(), version.stamp};
}

}  // namespace calotype
