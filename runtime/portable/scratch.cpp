#include "runtime/portable/scratch.h"

#include <algorithm>
#include <array>
#include <memory>
#include <new>

namespace calotype::detail {
namespace {

constexpr size_t alignment = 64;
constexpr size_t largest_kept = 4 << 20;

/// Stands just before the memory that it describes.
struct alignas(alignment) Block {
  size_t capacity;
};

struct FreeBlock {
  void operator()(Block* block) const { operator delete(block, std::align_val_t{alignment}); }
};
using OwnedBlock = std::unique_ptr<Block, FreeBlock>;

thread_local std::array<OwnedBlock, 4> kept_blocks;

size_t capacity_of(const OwnedBlock& block) {
  return block ? block->capacity : 0;
}

}  // namespace

void* allocate_scratch(size_t bytes) noexcept {
  OwnedBlock* tightest = nullptr;
  for (OwnedBlock& block : kept_blocks) {
    if (block && block->capacity >= bytes &&
        (tightest == nullptr || block->capacity < capacity_of(*tightest))) {
      tightest = &block;
    }
  }
  if (tightest != nullptr) {
    return tightest->release() + 1;
  }
  // An empty block would never be kept.
  const size_t capacity = (std::max<size_t>(bytes, 1) + alignment - 1) / alignment * alignment;
  void* memory = operator new(sizeof(Block) + capacity, std::align_val_t{alignment}, std::nothrow);
  return memory == nullptr ? nullptr : new (memory) Block{capacity} + 1;
}

void release_scratch(void* memory) noexcept {
  OwnedBlock freed(static_cast<Block*>(memory) - 1);
  if (freed->capacity > largest_kept) {
    return;
  }
  // What is left in `freed` is the smallest of them all.
  for (OwnedBlock& block : kept_blocks) {
    if (capacity_of(block) < capacity_of(freed)) {
      block.swap(freed);
    }
  }
}

}  // namespace calotype::detail
