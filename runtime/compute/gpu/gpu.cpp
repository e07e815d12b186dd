// The cache of device memory.

#include "runtime/compute/gpu/gpu.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "calotype/core/error.h"
#include "runtime/compute/gpu/cuda_api.h"

namespace calotype::detail {
namespace {

/// Eight sizes to each doubling, so that similar requests share blocks.
size_t block_size_for(size_t bytes) {
  const size_t unit = std::max<size_t>(std::bit_floor(bytes) / 8, 512);
  return std::max((bytes + unit - 1) / unit * unit, unit);
}

}  // namespace

std::shared_ptr<void> Gpu::allocate(size_t bytes) {
  // A list of one, so that giving the block back needs no memory and cannot fail.
  struct Owner {
    explicit Owner(Gpu& from) : gpu(from) {}
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() { gpu.keep(block); }

    Gpu& gpu;
    std::list<Block> block;
  };
  check_not_captured("allocate memory");
  if (bytes > info_.largest_allocation && bytes <= info_.memory_bytes) {
    throw Error(ErrorCode::too_large, fmt::format("{} allows {} bytes in one allocation, and {} "
                                                  "were asked for; work on the data in pieces",
                                                  name(device_), info_.largest_allocation, bytes));
  }
  const auto owner = std::make_shared<Owner>(*this);
  void* stream = StreamGuard::current(device_);
  const bool per_thread = reinterpret_cast<uintptr_t>(stream) == cuda::per_thread_stream;
  std::list<Block> wanted = {{nullptr, block_size_for(bytes), stream,
                              per_thread ? std::this_thread::get_id() : std::thread::id()}};
  Block& block = wanted.front();
  {
    const std::scoped_lock lock(cache_mutex_);
    const auto found = std::ranges::find_if(cache_, [&](const Block& kept) {
      return kept.bytes == block.bytes && kept.stream == block.stream &&
             kept.thread == block.thread;
    });
    if (found != cache_.end()) {
      block = *found;
      cached_bytes_ -= block.bytes;
      cache_.erase(found);
    }
  }
  if (block.address == nullptr) {
    block.address = reserve(block.bytes);
  }
  if (block.address == nullptr) {
    shrink_cache(0);
    block.bytes = std::max<size_t>(bytes, 1);
    block.address = reserve(block.bytes);
  }
  if (block.address == nullptr) {
    throw Error(ErrorCode::too_large,
                fmt::format("{} is out of memory: {} bytes were asked for, and it has {} in all",
                            name(device_), bytes, info_.memory_bytes));
  }
  owner->block.swap(wanted);
  return {owner, block.address};
}

void Gpu::keep(std::list<Block>& block) noexcept {
  if (block.empty() || lost_by_fork(device_.kind)) {
    return;
  }
  // Another library in the process cannot ask for this memory back.
  const size_t most = info_.memory_bytes / 4;
  if (block.front().bytes > most) {
    release(block.front().address);
    return;
  }
  {
    const std::scoped_lock lock(cache_mutex_);
    cached_bytes_ += block.front().bytes;
    cache_.splice(cache_.begin(), block);
  }
  shrink_cache(most);
}

void Gpu::shrink_cache(size_t bytes) noexcept {
  std::list<Block> dropped;
  {
    const std::scoped_lock lock(cache_mutex_);
    while (cached_bytes_ > bytes) {
      cached_bytes_ -= cache_.back().bytes;
      dropped.splice(dropped.end(), cache_, std::prev(cache_.end()));
    }
  }
  for (const Block& block : dropped) {
    release(block.address);
  }
}

void Gpu::release_cached_memory() noexcept {
  shrink_cache(0);
}

}  // namespace calotype::detail
