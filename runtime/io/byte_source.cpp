#include "runtime/io/byte_source.h"

#include <algorithm>
#include <cerrno>

namespace calotype {

size_t bytes_inside(const ByteSource& source, uint64_t offset, uint64_t wanted) {
  return std::min(wanted, source.size() - std::min(offset, source.size()));
}

size_t FileSource::read_at(uint64_t offset, std::span<uint8_t> bytes) {
  bytes = bytes.first(bytes_inside(*this, offset, bytes.size()));
  const size_t count = calotype::read_at(file_.descriptor, offset, bytes);
  if (count < bytes.size() && errno != 0) {
    throw system_failure("cannot read", errno);
  }
  return count;
}

RangeSource::RangeSource(ByteSource& whole, uint64_t offset, uint64_t size)
    : whole_(whole), offset_(offset), size_(size) {
  if (offset > whole.size() || size > whole.size() - offset) {
    throw Error(ErrorCode::bad_data, "reaches past the end of its file");
  }
}

size_t RangeSource::read_at(uint64_t offset, std::span<uint8_t> bytes) {
  return whole_.read_at(offset_ + offset, bytes.first(bytes_inside(*this, offset, bytes.size())));
}

std::span<const uint8_t> RangeSource::in_memory() const {
  const std::span<const uint8_t> all = whole_.in_memory();
  return all.empty() ? all : all.subspan(offset_, size_);
}

size_t MemorySource::read_at(uint64_t offset, std::span<uint8_t> bytes) {
  const size_t count = bytes_inside(*this, offset, bytes.size());
  if (count > 0) {
    std::copy_n(&bytes_[offset], count, bytes.data());
  }
  return count;
}

}  // namespace calotype
