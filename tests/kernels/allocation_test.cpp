// A program of its own, because it replaces the allocator.

#include <atomic>
#include <cstdlib>

#include "calotype/calotype.h"
#include "tests/support/tensors.h"

namespace {
std::atomic<size_t> allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*, misc-use-internal-linkage)
#ifdef __SANITIZE_ADDRESS__
extern "C" void __sanitizer_malloc_hook(const volatile void*, size_t) {
  ++allocations;
}
#else
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}
}
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-*, misc-use-internal-linkage)

namespace calotype::test {
namespace {

/// The fewest of several runs: the first starts threads, and each thread builds its own tables.
template <typename Work>
size_t allocations_of(Work work) {
  size_t fewest = SIZE_MAX;
  for (int round = 0; round < 20; ++round) {
    const size_t before = allocations;
    work();
    fewest = std::min(fewest, allocations - before);
  }
  return fewest;
}

TEST(Allocation, TheOutFormsMakeNone) {
  set_threads(2);
  const Tensor a = rand({300, 400}, 1);
  const Tensor out = empty_like(a);
  const Tensor i = randint(0, 300, {300, 400}, 2);
  const Tensor j = randint(0, 400, {400}, 3, DType::i16);
  const Tensor rows = randint(0, 300, {300}, 4, DType::u32);
  const Tensor image = zeros({300, 400}, DType::u8);
  const Tensor small = zeros({100, 100}, DType::u8);
  EXPECT_GT(allocations_of([&] { square(a); }), 0);
  for (const Schedule& schedule : cpu_schedules_of("gather")) {
    EXPECT_EQ(allocations_of([&] {
                square_out(out, a.flip(1), schedule);
                square_(out, schedule);
                average_out(out, a, a.flip(0), schedule);
                gather_out(out, a, i, i, schedule);
                gather_out(out, a, i, j, schedule);
                gather_out(out, a, rows, schedule);
                resize_out(small, image, {.schedule = schedule});
              }),
              0)
        << name(schedule);
  }
}

}  // namespace
}  // namespace calotype::test
