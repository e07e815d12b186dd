#include "calotype/io/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "calotype/io/file.h"

namespace calotype {

MappedFile::MappedFile(const std::filesystem::path& path) : path_(path) {
  try {
    const RegularFile file = open_regular_file(path);
    size_ = file.status.st_size;
    if (size_ == 0) {
      return;
    }
    void* memory = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor.get(), 0);
    if (memory == MAP_FAILED) {
      throw system_failure("cannot map", errno);
    }
    mapping_.reset(static_cast<uint8_t*>(memory),
                   [size = size_](void* start) { munmap(start, size); });
  } catch (const Error& error) {
    throw error.about(path.native());
  }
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
  static const size_t page = sysconf(_SC_PAGESIZE);
  const size_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(mapping_.get());
  if (offset < size_) {
    madvise(mapping_.get() + offset / page * page, offset % page + part.size(), MADV_DONTNEED);
  }
}

}  // namespace calotype
