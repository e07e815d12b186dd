#include "tests/support/guarded_memory.h"

#include <HalideRuntime.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <new>

#include "runtime/compute/dispatch/pipeline.h"

namespace calotype::test {
namespace {

size_t round_up(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

struct Scratch {
  std::mutex mutex;
  std::map<void*, std::unique_ptr<GuardedMemory>> blocks;
  Flush flush = Flush::end;
  halide_malloc_t usual_allocate = nullptr;
  halide_free_t usual_release = nullptr;
};

Scratch& scratch() {
  static Scratch state;
  return state;
}

void* allocate(void* /*user_context*/, size_t size) {
  constexpr size_t widest_vector = 64;
  const size_t rounded = round_up(size, widest_vector);
  auto block = std::make_unique<GuardedMemory>(rounded, scratch().flush);
  void* data = std::memset(block->data(), 0xfd, rounded);
  const std::scoped_lock lock(scratch().mutex);
  scratch().blocks[data] = std::move(block);
  return data;
}

void release(void* /*user_context*/, void* data) {
  const std::scoped_lock lock(scratch().mutex);
  scratch().blocks.erase(data);
}

}  // namespace

GuardedMemory::GuardedMemory(size_t size, Flush flush) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t usable = round_up(size, page);
  mapped_size_ = usable + 2 * page;
  void* mapping = mmap(nullptr, mapped_size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mapping_ = static_cast<uint8_t*>(mapping);
  // qemu refuses an empty range.
  if (mapping == MAP_FAILED ||
      (usable > 0 && mprotect(mapping_ + page, usable, PROT_READ | PROT_WRITE) != 0)) {
    throw std::bad_alloc();
  }
  data_ = mapping_ + page + (flush == Flush::end ? usable - size : 0);
}

GuardedMemory::~GuardedMemory() {
  munmap(mapping_, mapped_size_);
}

GuardedScratch::GuardedScratch(Flush flush) {
  // The first pipeline installs the library's hooks, which would replace these.
  run_pipeline("nothing", [](void** /*arguments*/) { return 0; });
  scratch().flush = flush;
  scratch().usual_allocate = halide_set_custom_malloc(allocate);
  scratch().usual_release = halide_set_custom_free(release);
}

GuardedScratch::~GuardedScratch() {
  EXPECT_EQ(halide_set_custom_malloc(scratch().usual_allocate), allocate);
  halide_set_custom_free(scratch().usual_release);
}

}  // namespace calotype::test
