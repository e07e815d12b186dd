#include "runtime/sources/archives/libarchive_reader.h"

#include <algorithm>
#include <new>

#include "runtime/base/text.h"

namespace calotype {

LibarchiveReader::LibarchiveReader(ByteSource& source, uint64_t begin, uint64_t end,
                                   size_t block_size)
    : source_(source),
      position_(begin),
      end_(end),
      block_(block_size),
      handle_(archive_read_new(), archive_read_free) {
  if (!handle_) {
    throw std::bad_alloc();
  }
}

int LibarchiveReader::open() {
  const auto read_block = [](archive*, void* data, const void** block) -> la_ssize_t {
    auto& self = *static_cast<LibarchiveReader*>(data);
    try {
      const size_t wanted = std::min<uint64_t>(self.block_.size(), self.end_ - self.position_);
      const size_t count =
          self.source_.read_at(self.position_, std::span(self.block_).first(wanted));
      self.position_ += count;
      self.hit_end_ = count == 0;
      *block = self.block_.data();
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  const auto skip = [](archive*, void* data, la_int64_t wanted) {
    auto& self = *static_cast<LibarchiveReader*>(data);
    const uint64_t count = std::min<uint64_t>(wanted, self.end_ - self.position_);
    self.position_ += count;
    return static_cast<la_int64_t>(count);
  };
  return archive_read_open2(get(), this, nullptr, read_block, skip, nullptr);
}

int64_t LibarchiveReader::read(std::span<uint8_t> bytes) const {
  size_t done = 0;
  while (done < bytes.size()) {
    const la_ssize_t count = archive_read_data(get(), &bytes[done], bytes.size() - done);
    if (count < 0) {
      return -1;
    }
    if (count == 0) {
      break;
    }
    done += count;
  }
  return static_cast<int64_t>(done);
}

std::string LibarchiveReader::cause() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  const char* words = archive_error_string(get());
  return printable(words == nullptr ? "no cause given" : words);
}

}  // namespace calotype
