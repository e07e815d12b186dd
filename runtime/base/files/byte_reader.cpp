#include "runtime/base/files/byte_reader.h"

#include <algorithm>
#include <utility>

#include "runtime/base/interruption.h"
#include "runtime/base/stopwatch.h"

namespace calotype {

void ByteReader::open(ByteSource& source) {
  source_ = &source;
  chunk_offset_ = 0;
  chunk_ = {};
  uncopied_ = {};
  failure_ = nullptr;
  seconds_ = 0;
  make_room(bytes_inside(source, 0, chunk_size_));
  fill_chunk(chunk_size_);
  check();
  head_unread_ = true;
}

void ByteReader::make_room(size_t size) {
  if (source_->in_memory().empty() && buffer_.size() < size) {
    buffer_.resize(size);
  }
}

void ByteReader::fill_chunk(size_t size) noexcept {
  size = bytes_inside(*source_, chunk_offset_, size);
  if (const std::span<const uint8_t> all = source_->in_memory(); !all.empty()) {
    chunk_ = all.subspan(chunk_offset_, size);
    return;
  }
  const size_t filled = chunk_.size();
  const std::span<uint8_t> rest = std::span(buffer_).subspan(filled, size - filled);
  chunk_ = {buffer_.data(), filled + read_at(chunk_offset_ + filled, rest)};
}

std::span<const uint8_t> ByteReader::next() noexcept {
  if (!std::exchange(head_unread_, false)) {
    chunk_offset_ += std::exchange(chunk_, {}).size();
    fill_chunk(chunk_size_);
  }
  return chunk_;
}

size_t ByteReader::read(std::span<uint8_t> bytes) noexcept {
  size_t copied = 0;
  while (copied < bytes.size()) {
    uncopied_ = uncopied_.empty() ? next() : uncopied_;
    if (uncopied_.empty()) {
      break;
    }
    const size_t step = std::min(bytes.size() - copied, uncopied_.size());
    std::copy_n(uncopied_.data(), step, bytes.data() + copied);
    uncopied_ = uncopied_.subspan(step);
    copied += step;
  }
  return copied;
}

std::span<const uint8_t> ByteReader::extend() {
  const size_t copied = chunk_.size() - uncopied_.size();
  const size_t rest = size() - chunk_offset_;
  make_room(rest);
  fill_chunk(rest);
  uncopied_ = chunk_.subspan(copied);
  return chunk_;
}

void ByteReader::trim(size_t bytes) {
  if (buffer_.capacity() > chunk_size_ + bytes) {
    buffer_.resize(chunk_size_);
    buffer_.shrink_to_fit();
    chunk_ = {};
    uncopied_ = {};
  }
}

size_t ByteReader::read_at(uint64_t offset, std::span<uint8_t> bytes) noexcept {
  if (failure_ || bytes.empty()) {
    return 0;
  }
  const Stopwatch watch;
  size_t count = 0;
  try {
    stop_if_interrupted();
    count = source_->read_at(offset, bytes);
  } catch (...) {
    failure_ = std::current_exception();
  }
  seconds_ += watch.seconds();
  return count;
}

std::vector<uint8_t> ByteReader::read_part(uint64_t offset, uint64_t size) {
  std::vector<uint8_t> bytes(bytes_inside(*source_, offset, size));
  bytes.resize(read_at(offset, bytes));
  return bytes;
}

void ByteReader::check() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

}  // namespace calotype
