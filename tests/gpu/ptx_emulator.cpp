#include "tests/gpu/ptx_emulator.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace calotype::test {
namespace {

namespace fs = std::filesystem;

void expect(bool holds, const char* fault) {
  if (!holds) {
    std::fprintf(stderr, "PTX emulator: %s\n", fault);
    std::abort();
  }
}

struct Block : PtxThread {
  const std::function<Region(uint64_t)>* region_at;
  std::vector<Region> regions;
  std::vector<uint8_t> shared_memory;
};

void* reach(const Region& region, uint64_t address, int bytes) {
  expect(address % bytes == 0, "a misaligned access");
  expect(address >= region.start && address + bytes <= region.start + region.bytes,
         "an access out of bounds");
  return region.backing + (address - region.start);
}

void* reach_global(PtxThread* thread, uint64_t address, int bytes) {
  auto& block = *static_cast<Block*>(thread);
  for (const Region& region : block.regions) {
    if (address - region.start < region.bytes) {
      return reach(region, address, bytes);
    }
  }
  return reach(block.regions.emplace_back((*block.region_at)(address)), address, bytes);
}

void* reach_shared(PtxThread* thread, uint64_t address, int bytes) {
  std::vector<uint8_t>& memory = static_cast<Block*>(thread)->shared_memory;
  return reach({0, memory.size(), memory.data()}, address, bytes);
}

}  // namespace

EmulatedKernel emulate(std::string_view ptx, const std::string& entry, const fs::path& cache) {
  const fs::path library = cache / (std::to_string(std::hash<std::string_view>()(ptx)) + ".so");
  const fs::path translator = fs::path(__FILE__).replace_filename("ptx_to_c.py");
  if (!fs::exists(library) || fs::last_write_time(library) < fs::last_write_time(translator)) {
    // Other tests may be translating the same code.
    const fs::path work = cache / std::to_string(getpid());
    fs::create_directories(work);
    std::ofstream(work / "in.ptx") << ptx;
    setenv("PTX_WORK", work.c_str(), 1);
    setenv("PTX_TOOLS", translator.parent_path().c_str(), 1);
    // NOLINTNEXTLINE(bugprone-command-processor): a fixed text
    expect(std::system(R"(cd "$PTX_WORK" && python3 "$PTX_TOOLS/ptx_to_c.py" in.ptx out.c && )"
                       R"(cc -w -O1 -ffp-contract=off -fno-strict-aliasing -shared -fPIC )"
                       R"(-I "$PTX_TOOLS" out.c -o out.so -lm)") == 0,
           "the translation failed");
    fs::rename(work / "out.so", library);
    fs::remove_all(work);
  }
  void* kernel = dlsym(dlopen(library.c_str(), RTLD_NOW), entry.c_str());
  expect(kernel != nullptr, "the translation has no such kernel");
  return reinterpret_cast<EmulatedKernel>(kernel);
}

void run(EmulatedKernel kernel, const EmulatedLaunch& launch,
         const std::function<Region(uint64_t)>& region_at) {
  Block block{{0, 0, 0, 0, launch.parameters, reach_global, reach_shared}, &region_at, {}, {}};
  for (block.ctaid_x = 0; block.ctaid_x < launch.blocks; ++block.ctaid_x) {
    block.shared_memory.assign(launch.shared_bytes, 0xab);
    // Each round starts the threads anew and takes them one barrier further. That is sound while
    // they write only shared memory before their last barrier, and each place with one value.
    unsigned waiting = 1;
    for (block.barriers_open = 0; waiting > 0; ++block.barriers_open) {
      waiting = 0;
      for (block.tid_y = 0; block.tid_y < launch.threads_y; ++block.tid_y) {
        for (block.tid_x = 0; block.tid_x < launch.threads_x; ++block.tid_x) {
          waiting += kernel(&block);
        }
      }
      expect(waiting == 0 || waiting == launch.threads_x * launch.threads_y, "a divergent barrier");
    }
  }
}

}  // namespace calotype::test
