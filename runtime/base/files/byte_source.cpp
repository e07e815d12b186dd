#include "runtime/base/files/byte_source.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/base/files/hash.h"
#include "runtime/base/interruption.h"

namespace calotype {

uint64_t stamp_of(const struct stat& status) {
  // Without the device, whose number may change at each boot.
  const auto words = std::to_array<int64_t>({static_cast<int64_t>(status.st_ino), status.st_size,
                                             modified_ns(status), changed_ns(status)});
  return hash_of_words(std::span(words));
}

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

SourceVersion FileSource::version() const {
  const struct stat& opened = file_.status;
  if (struct stat now{};
      fstat(file_.descriptor.get(), &now) == 0 &&
      (now.st_size != opened.st_size || modified_ns(now) != modified_ns(opened))) {
    throw Error(ErrorCode::io, "changed while it was being read");
  }
  return {modified_ns(opened), stamp_of(opened)};
}

std::string_view LinePieces::next() {
  stop_if_interrupted();
  buffer_.erase(0, handed_out_);
  while (true) {
    const size_t kept = buffer_.size();
    buffer_.resize(kept + bytes_inside(source_, offset_, 256 << 10));
    const size_t count = source_.read_at(
        offset_, {reinterpret_cast<uint8_t*>(buffer_.data()) + kept, buffer_.size() - kept});
    offset_ += count;
    buffer_.resize(kept + count);
    const size_t whole_lines = std::string_view(buffer_).substr(kept).rfind('\n') + 1;
    if (whole_lines > 0 || count == 0) {
      handed_out_ = kept + whole_lines;
      return std::string_view(buffer_).substr(0, handed_out_);
    }
  }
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
