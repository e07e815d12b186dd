#include "calotype/io/input_file.h"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "calotype/core/stopwatch.h"

namespace calotype {

void InputFile::open(const std::filesystem::path& path) {
  const Stopwatch watch;
  seconds_ = 0;
  filled_ = 0;
  read_error_ = 0;
  at_end_ = false;
  hasher_.reset();

  RegularFile opened = open_regular_file(path);
  file_ = std::move(opened.descriptor);
  fingerprint_.size = opened.status.st_size;
  fingerprint_.modified_ns = modified_ns(opened.status);
  seconds_ = watch.seconds();

  fill();
  check();
  head_unread_ = true;
}

void InputFile::fill() noexcept {
  const Stopwatch watch;
  filled_ = 0;
  while (filled_ < buffer_.size() && !at_end_) {
    const ssize_t count = read(file_.get(), &buffer_[filled_], buffer_.size() - filled_);
    if (count > 0) {
      filled_ += count;
    } else if (count == 0 || errno != EINTR) {
      read_error_ = count == 0 ? 0 : errno;
      at_end_ = true;
    }
  }
  hasher_.add(head());
  seconds_ += watch.seconds();
}

std::span<const uint8_t> InputFile::next() noexcept {
  if (!std::exchange(head_unread_, false)) {
    fill();
  }
  return head();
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
  fingerprint_.hash = hasher_.value();
  return fingerprint_;
}

}  // namespace calotype
