#include "runtime/engine/loader/picture_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <new>

#include "calotype/core/error.h"

namespace calotype {
namespace {

constexpr int64_t aligned(int64_t bytes) {
  return (bytes + 63) / 64 * 64;
}

constexpr int64_t header_bytes = aligned(sizeof(KeptPicture));

/// One call is quicker than a fault for each page. An older Linux refuses it, and takes the faults.
void populate(uint8_t* start, int64_t bytes) {
  constexpr int populate_for_writing = 23;
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t before = reinterpret_cast<uintptr_t>(start) % page;
  madvise(start - before, before + bytes, populate_for_writing);
}

}  // namespace

PictureCache::PictureCache(int64_t pictures, int64_t budget) {
  const int64_t table = aligned((1 + pictures) * int64_t{sizeof(int64_t)});
  if (budget <= table) {
    return;
  }
  void* const memory = mmap(nullptr, budget, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    throw system_failure("cannot get memory for the cache", errno);
  }
  madvise(memory, budget, MADV_DONTDUMP);
  memory_ = {static_cast<uint8_t*>(memory), static_cast<size_t>(budget)};
  limit_ = budget;
  used() = table;
}

PictureCache::~PictureCache() {
  if (is_on()) {
    munmap(memory_.data(), memory_.size());
  }
}

std::atomic_ref<int64_t> PictureCache::word(int64_t k) const {
  return std::atomic_ref(reinterpret_cast<int64_t*>(memory_.data())[k]);
}

bool PictureCache::has_room_for(int64_t pixel_bytes) const {
  return is_on() && used() + header_bytes + aligned(pixel_bytes) <= limit_;
}

KeptPicture* PictureCache::reserve(const KeptPicture& like) {
  const Pixels& shape = like.pixels;
  const int64_t bytes = header_bytes + aligned(shape.count() * shape.pixel_bytes());
  int64_t start = used();
  do {
    if (start + bytes > limit_) {
      return nullptr;
    }
  } while (!used().compare_exchange_weak(start, start + bytes));
  populate(&memory_[start], bytes);
  // A fork has the memory at the same address.
  auto* const picture = new (&memory_[start]) KeptPicture(like);
  picture->pixels = {&memory_[start + header_bytes], shape.width, shape.height, shape.channels,
                     shape.dtype};
  return picture;
}

void PictureCache::put(int64_t number, const KeptPicture* picture) {
  word(1 + number) =
      picture == nullptr ? 0 : reinterpret_cast<const uint8_t*>(picture) - memory_.data();
}

const KeptPicture* PictureCache::find(int64_t number) const {
  const int64_t start = is_on() ? word(1 + number).load() : 0;
  return start == 0 ? nullptr : reinterpret_cast<const KeptPicture*>(&memory_[start]);
}

int64_t PictureCache::count(int64_t end) const {
  int64_t found = 0;
  for (int64_t number = 0; is_on() && number < end; ++number) {
    found += find(number) != nullptr ? 1 : 0;
  }
  return found;
}

}  // namespace calotype
