#include "runtime/io/input_file.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "runtime/core/stopwatch.h"

namespace calotype {

uint64_t stamp_of(const struct stat& status) {
  // Without the device, whose number may change at each boot.
  const auto words = std::to_array<int64_t>({static_cast<int64_t>(status.st_ino), status.st_size,
                                             modified_ns(status), changed_ns(status)});
  return hash_of_words(std::span(words));
}

void InputFile::open(const std::filesystem::path& path) {
  const Stopwatch watch;
  seconds_ = 0;
  filled_ = 0;
  bytes_read_ = 0;
  uncopied_ = {};
  read_error_ = 0;
  at_end_ = false;
  hasher_.reset();

  RegularFile opened = open_regular_file(path);
  file_ = std::move(opened.descriptor);
  fingerprint_.size = opened.status.st_size;
  fingerprint_.modified_ns = modified_ns(opened.status);
  fingerprint_.stamp = stamp_of(opened.status);
  seconds_ = watch.seconds();

  fill();
  check();
  head_unread_ = true;
}

void InputFile::fill() noexcept {
  filled_ = 0;
  fill_up_to(chunk_size_);
}

void InputFile::fill_up_to(size_t end) noexcept {
  const Stopwatch watch;
  const size_t start = filled_;
  while (filled_ < end && !at_end_) {
    const ssize_t count = ::read(file_.get(), &buffer_[filled_], end - filled_);
    if (count > 0) {
      filled_ += count;
    } else if (count == 0 || errno != EINTR) {
      read_error_ = count == 0 ? read_error_ : errno;
      at_end_ = true;
    }
  }
  hasher_.add(head().subspan(start));
  bytes_read_ += filled_ - start;
  seconds_ += watch.seconds();
}

std::span<const uint8_t> InputFile::next() noexcept {
  if (!std::exchange(head_unread_, false)) {
    fill();
  }
  return head();
}

size_t InputFile::read(std::span<uint8_t> bytes) noexcept {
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

std::span<const uint8_t> InputFile::extend() {
  const size_t copied = filled_ - uncopied_.size();
  const size_t end = filled_ + size() - std::min(bytes_read_, size());
  buffer_.resize(std::max(buffer_.size(), end));
  fill_up_to(end);
  uncopied_ = head().subspan(copied);
  return head();
}

void InputFile::trim(size_t bytes) {
  if (buffer_.capacity() > chunk_size_ + bytes) {
    buffer_.resize(chunk_size_);
    buffer_.shrink_to_fit();
    filled_ = 0;
    uncopied_ = {};
  }
}

size_t InputFile::read_at(uint64_t offset, std::span<uint8_t> bytes) noexcept {
  if (offset >= size()) {
    return 0;
  }
  const Stopwatch watch;
  const size_t count = calotype::read_at(file_, offset, bytes);
  read_error_ = count < bytes.size() && errno != 0 ? errno : read_error_;
  seconds_ += watch.seconds();
  return count;
}

std::vector<uint8_t> InputFile::read_part(uint64_t offset, uint64_t size) {
  std::vector<uint8_t> bytes(std::min(size, this->size() - std::min(offset, this->size())));
  bytes.resize(read_at(offset, bytes));
  return bytes;
}

void InputFile::check() const {
  if (read_error_ != 0) {
    throw system_failure("cannot read", read_error_);
  }
}

Fingerprint InputFile::fingerprint() {
  while (!at_end_) {
    fill();
  }
  check();
  if (struct stat now{};
      fstat(file_.get(), &now) == 0 && (std::cmp_not_equal(now.st_size, fingerprint_.size) ||
                                        modified_ns(now) != fingerprint_.modified_ns)) {
    throw Error(ErrorCode::io, "changed while it was being read");
  }
  fingerprint_.hash = hasher_.value();
  return fingerprint_;
}

}  // namespace calotype
