#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

// A stand-in for libcuda.so.1 that records and checks the calls it gets. It says nothing about
// a real GPU. It runs no kernel, unless CALOTYPE_EMULATE_PTX names a folder for ptx_emulator.h.
namespace calotype::test {

struct RecordedCall {
  std::string name;
  /// Of the context that was current, or -1.
  int device = -1;
  void* stream = nullptr;
  uint64_t bytes = 0;
  /// For a launch.
  std::array<unsigned, 3> blocks{};
  std::array<unsigned, 3> threads{};
  std::vector<uint64_t> addresses = {};
};

struct DriverRecord {
  /// Set these before the first call.
  int device_count = 2;
  int capability_major = 9;
  uint64_t memory_bytes = uint64_t{80} << 30;
  /// Calls by these names return these errors.
  std::map<std::string, int> failures;
  /// What the PTX compiler says.
  std::string compiler_log;
  /// A stream that is being captured into a graph.
  void* captured_stream = nullptr;

  std::vector<RecordedCall> calls;
  /// What a real driver would have refused, or got wrong.
  std::vector<std::string> faults;
  uint64_t allocated_bytes = 0;
  int pinned_blocks = 0;
  int events = 0;
  /// On the calling thread of the latest call.
  int pushed_contexts = 0;
};

DriverRecord& driver_record();

/// Memory as another library in the process would allocate it.
void* allocate_elsewhere(uint64_t bytes);

}  // namespace calotype::test
