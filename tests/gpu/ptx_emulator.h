#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "tests/gpu/ptx_thread.h"

// Runs the CUDA variants' real PTX on the CPU, one thread after another. It shows what LLVM made of
// the kernels, by our reading of PTX. It is no GPU: it has no races and no speed.
namespace calotype::test {

using EmulatedKernel = int (*)(PtxThread*);

/// Translates and compiles `ptx`, unless `cache` has the result already.
EmulatedKernel emulate(std::string_view ptx, const std::string& entry,
                       const std::filesystem::path& cache);

struct EmulatedLaunch {
  unsigned blocks;
  unsigned threads_x;
  unsigned threads_y;
  unsigned shared_bytes;
  void** parameters;
};

/// A run of device addresses, and the host memory behind it.
struct Region {
  uint64_t start = 0;
  uint64_t bytes = 0;
  uint8_t* backing = nullptr;
};

/// Aborts on an access that is misaligned or outside its region, and on a barrier that only some of
/// a block's threads reach.
void run(EmulatedKernel kernel, const EmulatedLaunch& launch,
         const std::function<Region(uint64_t)>& region_at);

}  // namespace calotype::test
