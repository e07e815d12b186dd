#include "runtime/io/fingerprint.h"

#include <array>
#include <vector>

namespace calotype {

uint64_t stamp_of(const struct stat& status) {
  // Without the device, whose number may change at each boot.
  const auto words = std::to_array<int64_t>({static_cast<int64_t>(status.st_ino), status.st_size,
                                             modified_ns(status), changed_ns(status)});
  return hash_of_words(std::span(words));
}

size_t FingerprintedFile::read_at(uint64_t offset, std::span<uint8_t> bytes) {
  const size_t count = FileSource::read_at(offset, bytes);
  if (offset <= hashed_ && hashed_ < offset + count) {
    hasher_.add(bytes.first(count).subspan(hashed_ - offset));
    hashed_ = offset + count;
  }
  return count;
}

Fingerprint FingerprintedFile::fingerprint() {
  std::vector<uint8_t> chunk(bytes_inside(*this, hashed_, 64 << 10));
  while (hashed_ < size() && read_at(hashed_, chunk) > 0) {
  }
  const struct stat& opened = file().status;
  if (struct stat now{};
      fstat(file().descriptor.get(), &now) == 0 &&
      (now.st_size != opened.st_size || modified_ns(now) != modified_ns(opened))) {
    throw Error(ErrorCode::io, "changed while it was being read");
  }
  return {size(), modified_ns(opened), hasher_.value(), stamp_of(opened)};
}

}  // namespace calotype
