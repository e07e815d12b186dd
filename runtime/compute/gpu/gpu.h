#pragma once

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "calotype/gpu/device.h"

// The interface that CUDA and OpenCL devices share.
namespace calotype::detail {

struct Launch {
  static constexpr size_t most_arguments = 64;

  struct Argument {
    void* value;
    size_t size;
    /// Whether `value` points to a device address.
    bool is_address;
  };

  /// PTX or OpenCL C. It and `kernel` are constants of the program, so their addresses name them.
  const char* code;
  const char* kernel;
  std::array<int, 3> blocks;
  std::array<int, 3> threads;
  int shared_bytes;
  std::span<const Argument> arguments;
};

struct GpuInfo {
  std::string name;
  size_t memory_bytes = 0;
  /// An OpenCL device may be the host's own processor.
  bool is_cpu = false;
  bool has_doubles = true;
  /// An OpenCL driver may allow only a part of the memory in one piece.
  size_t largest_allocation = SIZE_MAX;
  /// Why it cannot be used; empty if it can.
  std::string problem = {};
};

/// One CUDA or OpenCL device. Any thread may use it. Work runs in order on the thread's stream.
class Gpu {
 public:
  Gpu(Device device, GpuInfo info) : device_(device), info_(std::move(info)) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const GpuInfo& info() const { return info_; }
  /// Whether it has a context. A device that another program holds is listed, but never gets one.
  [[nodiscard]] bool is_started() const { return started_; }

  /// Once dropped, the memory is kept for later work on the stream that it was asked for on, which
  /// runs after whatever there still uses it.
  std::shared_ptr<void> allocate(size_t bytes);
  virtual void release_cached_memory() noexcept;

  /// Returns when `from` may be changed, which may be before the copy is done.
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  /// Returns when the bytes are there.
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void launch(const Launch& launch) = 0;
  virtual void synchronize() = 0;
  /// Also for other libraries' work. Only CUDA memory is shared with them.
  virtual void wait_for_every_stream() noexcept {}

 protected:
  void mark_started() { started_ = true; }

 private:
  struct Block {
    void* address;
    size_t bytes;
    void* stream;
    /// Set for CUDA's per-thread stream, whose one handle is another stream on each thread.
    std::thread::id thread;
  };

  /// Throws if the thread's stream is being recorded for later, and not run.
  virtual void check_not_captured(std::string_view /*action*/) {}
  /// Null if the device is full.
  virtual void* reserve(size_t bytes) = 0;
  /// Waits for work that may still use the memory.
  virtual void release(void* address) noexcept = 0;

  void keep(std::list<Block>& block) noexcept;
  void shrink_cache(size_t bytes) noexcept;

  Device device_;
  GpuInfo info_;
  std::atomic<bool> started_ = false;
  std::mutex cache_mutex_;
  /// The newest first.
  std::list<Block> cache_;
  size_t cached_bytes_ = 0;
};

/// What a driver offers.
struct GpuList {
  std::vector<std::unique_ptr<Gpu>> gpus = {};
  /// Why there are none.
  std::string problem = {};
};

/// Loads the driver on first use. Empty in a child that was forked after that.
const GpuList& gpus_of(DeviceKind kind);

/// Throws ErrorCode::unavailable with the reason if the device cannot be used.
Gpu& gpu_of(const Device& device);

/// As Gpu::is_started(), without loading the driver.
bool is_started(const Device& device) noexcept;

/// Whether this is a child that was forked while the driver was in use.
bool lost_by_fork(DeviceKind kind) noexcept;

}  // namespace calotype::detail
