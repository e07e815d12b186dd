#include "tests/gpu/recording_driver.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <string_view>

#include "runtime/compute/gpu/cuda_api.h"
#include "tests/gpu/ptx_emulator.h"

using calotype::detail::cuda::Address;
using calotype::detail::cuda::Handle;

namespace calotype::test {
namespace {

struct Allocation {
  uint64_t bytes;
  uint8_t* backing;
  int device;
};

struct Kernel {
  /// For each parameter, whether it is an address.
  std::vector<bool> is_address;
  int device;
  EmulatedKernel emulated = nullptr;
};

struct Module {
  std::string_view code;
  int device;
};

/// A copy happens as late as CUDA allows, which shows up a buffer that is read or reused too soon.
struct PendingCopy {
  Handle stream;
  uint64_t number;
  std::function<void()> run;
};

struct Event {
  Handle stream = nullptr;
  uint64_t after = 0;
};

struct State {
  std::mutex mutex;
  DriverRecord record;
  std::array<int, 8> primary_contexts = {0, 1, 2, 3, 4, 5, 6, 7};
  std::map<Address, Allocation> allocations;
  /// Not mapped, so the host faults if it touches device memory.
  Address next_address = Address{1} << 45;
  std::map<const uint8_t*, std::vector<uint8_t>> pinned;
  std::deque<Module> modules;
  std::deque<Kernel> kernels;
  std::deque<Event> events;
  std::deque<PendingCopy> pending;
  uint64_t copies = 0;
};

State& state() {
  static State& only = *new State;
  return only;
}

thread_local std::vector<int> contexts;

void require(bool holds, const std::string& fault) {
  if (!holds) {
    state().record.faults.push_back(state().record.calls.back().name + ": " + fault);
  }
}

template <typename Body>
int status_of(Body body, RecordedCall& entry) {
  if constexpr (std::is_void_v<decltype(body(entry))>) {
    body(entry);
    return 0;
  } else {
    return body(entry);
  }
}

/// Records the call, and runs it unless it is to fail.
template <typename Body>
int call(std::string_view symbol, bool needs_context, Body body) {
  const std::scoped_lock lock(state().mutex);
  DriverRecord& record = state().record;
  const std::string name(symbol.substr(0, symbol.find('_')));
  RecordedCall& entry =
      record.calls.emplace_back(RecordedCall{name, contexts.empty() ? -1 : contexts.back()});
  require(!needs_context || entry.device >= 0, "no context");
  const auto failure = record.failures.find(name);
  const bool fails = failure != record.failures.end();
  const int status = fails ? failure->second : status_of(body, entry);
  record.pushed_contexts = static_cast<int>(contexts.size());
  return status;
}

/// The last allocation that starts at or before `address`.
Region region_at(Address address) {
  const auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) {
    return {};
  }
  const auto& [start, allocation] = *std::prev(after);
  const bool is_current = allocation.device == state().record.calls.back().device;
  return is_current ? Region{start, allocation.bytes, allocation.backing} : Region{};
}

/// Null, with a fault, unless the range lies in one allocation of the current device.
uint8_t* backing_of(Address address, uint64_t bytes) {
  const Region region = region_at(address);
  const bool valid = address + bytes <= region.start + region.bytes;
  require(valid, "not this device's memory");
  return valid ? region.backing + (address - region.start) : nullptr;
}

void enqueue_copy(RecordedCall& entry, void* to, const void* from, const void* host, size_t bytes,
                  Handle stream) {
  entry.stream = stream;
  entry.bytes = bytes;
  const auto pinned = state().pinned.find(static_cast<const uint8_t*>(host));
  require(pinned != state().pinned.end() && bytes <= pinned->second.size(), "not pinned");
  if (to != nullptr && from != nullptr) {
    state().pending.push_back({stream, ++state().copies, [=] { std::memcpy(to, from, bytes); }});
  }
}

template <typename Condition>
void finish_copies(Condition is_due) {
  for (const PendingCopy& copy : state().pending) {
    if (is_due(copy)) {
      copy.run();
    }
  }
  std::erase_if(state().pending, is_due);
}

Address allocate(uint64_t bytes, int device) {
  void* backing = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const Address address = state().next_address;
  state().next_address += (bytes / 512 + 2) * 512;
  state().allocations[address] = {bytes, static_cast<uint8_t*>(backing), device};
  return address;
}

}  // namespace

DriverRecord& driver_record() {
  return state().record;
}

void* allocate_elsewhere(uint64_t bytes) {
  return reinterpret_cast<void*>(allocate(bytes, 0));  // NOLINT(performance-no-int-to-ptr)
}

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): the driver's names
extern "C" {

int cuInit(unsigned /*flags*/) {
  return call(__func__, false, [](RecordedCall&) {});
}

int cuGetErrorString(int /*error*/, const char** text) {
  *text = "a made-up failure";
  return 0;
}

int cuDeviceGetCount(int* count) {
  return call(__func__, false, [=](RecordedCall&) { *count = driver_record().device_count; });
}

int cuDeviceGet(int* device, int index) {
  return call(__func__, false, [=](RecordedCall&) { *device = 100 + index; });
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  return call(__func__, false,
              [=](RecordedCall&) { std::strncpy(name, "Recording stand-in", size); });
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return call(__func__, false, [=](RecordedCall&) {
    *value = attribute == detail::cuda::capability_major ? driver_record().capability_major : 0;
  });
}

int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) {
  return call(__func__, false, [=](RecordedCall&) { *bytes = driver_record().memory_bytes; });
}

int cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return call(__func__, false,
              [=](RecordedCall&) { *context = &state().primary_contexts.at(device - 100); });
}

int cuCtxPushCurrent_v2(Handle context) {
  return call(__func__, false,
              [=](RecordedCall&) { contexts.push_back(*static_cast<int*>(context)); });
}

int cuCtxPopCurrent_v2(Handle* /*context*/) {
  return call(__func__, true, [](RecordedCall&) { contexts.pop_back(); });
}

int cuCtxSynchronize() {
  return call(__func__, true,
              [](RecordedCall&) { finish_copies([](const PendingCopy&) { return true; }); });
}

int cuMemAlloc_v2(Address* address, size_t bytes) {
  return call(__func__, true, [=](RecordedCall& entry) {
    require(bytes > 0, "no bytes");
    if (driver_record().allocated_bytes + bytes > driver_record().memory_bytes) {
      return detail::cuda::out_of_memory;
    }
    driver_record().allocated_bytes += entry.bytes = bytes;
    *address = allocate(bytes, entry.device);
    return 0;
  });
}

int cuMemFree_v2(Address address) {
  return call(__func__, true, [=](RecordedCall&) {
    const auto node = state().allocations.extract(address);
    require(!node.empty(), "not allocated");
    require(state().pending.empty(), "copies are under way");
    if (node) {
      munmap(node.mapped().backing, node.mapped().bytes);
      driver_record().allocated_bytes -= node.mapped().bytes;
    }
  });
}

int cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return call(__func__, true, [=](RecordedCall&) {
    std::vector<uint8_t> block(bytes, 0xee);
    uint8_t* data = block.data();
    state().pinned[data] = std::move(block);
    *memory = data;
    ++driver_record().pinned_blocks;
  });
}

int cuMemFreeHost(void* memory) {
  return call(__func__, true, [=](RecordedCall&) {
    require(state().pending.empty(), "copies are under way");
    driver_record().pinned_blocks -=
        static_cast<int>(state().pinned.erase(static_cast<uint8_t*>(memory)));
  });
}

int cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Handle stream) {
  return call(__func__, true, [=](RecordedCall& entry) {
    enqueue_copy(entry, backing_of(to, bytes), from, from, bytes, stream);
  });
}

int cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Handle stream) {
  return call(__func__, true, [=](RecordedCall& entry) {
    enqueue_copy(entry, to, backing_of(from, bytes), to, bytes, stream);
  });
}

int cuEventCreate(Handle* event, unsigned /*flags*/) {
  return call(__func__, true, [=](RecordedCall&) {
    *event = &state().events.emplace_back();
    ++driver_record().events;
  });
}

int cuEventDestroy_v2(Handle /*event*/) {
  return call(__func__, true, [](RecordedCall&) { --driver_record().events; });
}

int cuEventRecord(Handle event, Handle stream) {
  return call(__func__, true, [=](RecordedCall& entry) {
    *static_cast<Event*>(event) = {entry.stream = stream, state().copies};
  });
}

int cuEventSynchronize(Handle handle) {
  return call(__func__, true, [=](RecordedCall&) {
    const Event& event = *static_cast<Event*>(handle);
    finish_copies([&](const PendingCopy& copy) {
      return copy.stream == event.stream && copy.number <= event.after;
    });
  });
}

int cuStreamSynchronize(Handle stream) {
  return call(__func__, true, [=](RecordedCall& entry) {
    entry.stream = stream;
    finish_copies([=](const PendingCopy& copy) { return copy.stream == stream; });
  });
}

int cuStreamIsCapturing(Handle stream, int* status) {
  return call(__func__, true,
              [=](RecordedCall&) { *status = stream == driver_record().captured_stream ? 1 : 0; });
}

int cuModuleLoadDataEx(Handle* module, const void* image, unsigned count, const int* options,
                       void* const* values) {
  if (count == 2 && options[0] == detail::cuda::error_log_option &&
      options[1] == detail::cuda::error_log_size_option) {
    driver_record().compiler_log.copy(static_cast<char*>(values[0]),
                                      reinterpret_cast<size_t>(values[1]));
  }
  return call(__func__, true, [=](RecordedCall& entry) {
    const std::string_view code = static_cast<const char*>(image);
    require(code.find(".target sm_61") != std::string_view::npos, "not PTX for capability 6.1");
    *module = &state().modules.emplace_back(Module{code, entry.device});
  });
}

int cuModuleGetFunction(Handle* function, Handle handle, const char* name) {
  return call(__func__, true, [=](RecordedCall&) {
    const Module& module = *static_cast<Module*>(handle);
    const size_t start = module.code.find(std::string(".entry ") + name + "(");
    if (start == std::string_view::npos) {
      return 500;
    }
    const std::string_view list = module.code.substr(start, module.code.find(')', start) - start);
    Kernel& kernel = state().kernels.emplace_back(Kernel{{}, module.device});
    for (size_t at = 0; (at = list.find(".param ", at + 1)) != std::string_view::npos;) {
      kernel.is_address.push_back(list.substr(at).starts_with(".param .u64 .ptr"));
    }
    if (const char* cache = std::getenv("CALOTYPE_EMULATE_PTX")) {
      kernel.emulated = emulate(module.code, name, cache);
    }
    *function = &kernel;
    return 0;
  });
}

int cuLaunchKernel(Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z,
                   unsigned shared_bytes, Handle stream, void** parameters, void** /*extra*/) {
  return call(__func__, true, [=](RecordedCall& entry) {
    entry.stream = stream;
    entry.bytes = shared_bytes;
    entry.blocks = {blocks_x, blocks_y, blocks_z};
    entry.threads = {threads_x, threads_y, threads_z};
    require(std::ranges::min(entry.blocks) > 0 && std::ranges::min(entry.threads) > 0, "empty");
    require(blocks_x <= INT32_MAX && blocks_y <= 65535 && blocks_z <= 65535, "too many blocks");
    require(uint64_t{threads_x} * threads_y * threads_z <= 1024 && threads_z <= 64,
            "too many threads");
    require(shared_bytes <= 48 << 10, "too much shared memory");
    const Kernel& kernel = *static_cast<Kernel*>(function);
    require(kernel.device == entry.device, "another context's kernel");
    for (size_t k = 0; k < kernel.is_address.size(); ++k) {
      require(parameters[k] != nullptr, "too few parameters");
      if (kernel.is_address[k]) {
        backing_of(entry.addresses.emplace_back(*static_cast<Address*>(parameters[k])), 1);
      }
    }
    if (kernel.emulated != nullptr) {
      finish_copies([=](const PendingCopy& copy) { return copy.stream == stream; });
      run(kernel.emulated, {blocks_x, threads_x, threads_y, shared_bytes, parameters}, region_at);
    }
  });
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

}  // namespace calotype::test
