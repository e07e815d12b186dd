#include "runtime/compute/tensor/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace calotype {

namespace {

Descriptor open_named(const std::filesystem::path& path) {
  try {
    return open_regular_file(path).descriptor;
  } catch (const Error& error) {
    throw error.about(path.native());
  }
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : MappedFile(path, open_named(path)) {}

MappedFile::MappedFile(std::filesystem::path path, const Descriptor& file)
    : path_(std::move(path)), size_(size_of_file(file)) {
  if (size_ == 0) {
    return;
  }
  void* memory = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (memory == MAP_FAILED) {
    throw system_failure("cannot map", errno).about(path_.native());
  }
  mapping_.reset(static_cast<uint8_t*>(memory),
                 [size = size_](void* start) { munmap(start, size); });
}

Tensor MappedFile::tensor(uint64_t offset, const Dims& shape, DType dtype) const {
  uint8_t* data = mapping_.get() + offset;
  if (offset % size_of(dtype) != 0) {
    const Tensor aligned = empty(shape, dtype);
    std::memcpy(aligned.data_ptr(), data, aligned.nbytes());
    return aligned;
  }
  return Tensor(
      {.data = data, .dtype = dtype, .shape = shape, .writable = false, .owner = mapping_});
}

void MappedFile::release(std::span<const uint8_t> part) const {
  advise(part, MADV_DONTNEED);
}

void MappedFile::prefetch(std::span<const uint8_t> part) const {
  // Linux reads no more for one call than the disk's read-ahead, which may be this small.
  constexpr size_t piece = 128 << 10;
  for (size_t done = 0; done < part.size(); done += piece) {
    advise(part.subspan(done, std::min(piece, part.size() - done)), MADV_WILLNEED);
  }
}

void MappedFile::advise(std::span<const uint8_t> part, int advice) const {
  static const size_t page = sysconf(_SC_PAGESIZE);
  const size_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(mapping_.get());
  if (offset < size_) {
    madvise(mapping_.get() + offset / page * page, offset % page + part.size(), advice);
  }
}

}  // namespace calotype
