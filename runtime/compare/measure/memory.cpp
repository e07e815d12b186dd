#include "runtime/compare/measure/memory.h"

#include <atomic>
#include <cstring>

#include "calotype/core/thread_pool.h"
#include "calotype/tensor/factories.h"
#include "runtime/base/machine.h"
#include "runtime/base/parallel.h"
#include "runtime/compare/measure/sampler.h"

namespace calotype::measure {
namespace {

/// A multiple of 8 that outweighs the caches, unless memory is short.
int64_t ballast_bytes(int64_t wanted) {
  return std::min(wanted, usable_memory() / 8) / 8 * 8;
}

}  // namespace

double measure_bandwidth() {
  // A CPU may have such a cache for every eight cores.
  const int64_t caches = cache_bytes() * ((threads() + 7) / 8);
  const int64_t share =
      ballast_bytes(std::clamp<int64_t>(4 * caches, 1 << 27, 1 << 30)) / threads();
  const Tensor memory = ones({2, threads(), share}, DType::u8);
  const auto copy = [&] {
    parallel_for(threads(), threads(), [&](size_t part, int /*slot*/) {
      const auto k = static_cast<int64_t>(part);
      std::memcpy(memory[1][k].data_ptr(), memory[0][k].data_ptr(), share);
    });
  };
  const Timing timing = sample(std::array{Trial{copy}}, 0.25).timings[0];
  return static_cast<double>(memory.nbytes()) / timing.low;
}

CacheFlusher::CacheFlusher(const Device& device)
    : ballast_(ones({ballast_bytes(device.is_cpu() ? 3 * cache_bytes() : 256 << 20) / 8},
                    {DType::u64, device})) {}

int64_t CacheFlusher::operator()() const {
  if (!ballast_.device().is_cpu()) {
    ballast_.fill_(1);
    synchronize(ballast_.device());
    return ballast_.nbytes();
  }
  // Each thread reads it all, since each may have caches of its own. Writing would leave the next
  // call with lines to write back.
  constexpr int words_per_line = 8;
  const volatile uint64_t* ones = ballast_.data<const uint64_t>();
  const int64_t count = ballast_.numel();
  std::atomic<uint64_t> lines = 0;
  parallel_for(threads(), threads(), [&](size_t /*part*/, int /*slot*/) {
    uint64_t sum = 0;
    for (int64_t k = 0; k < count; k += words_per_line) {
      sum += ones[k];
    }
    lines += sum;
  });
  return static_cast<int64_t>(lines * words_per_line * sizeof(uint64_t)) / threads();
}

}  // namespace calotype::measure
