#pragma once

#include <concepts>
#include <iosfwd>
#include <string>
#include <string_view>

#include "calotype/core/api.h"

// The CPU and the GPUs as places for tensors.
namespace calotype {

enum class DeviceKind { cpu, cuda, opencl };

/// Where a tensor's memory is.
struct CALOTYPE_API Device {
  Device() = default;
  // NOLINTBEGIN(misc-explicit-constructor): `to("cuda")` should read as it does in PyTorch
  Device(DeviceKind of_kind, int number = 0) : kind(of_kind), index(number) {}
  /// "cpu", "cuda", "cuda:1", "opencl". Without a number it is device 0.
  template <std::convertible_to<std::string_view> Text>
  Device(const Text& text) : Device(parse(text)) {}
  // NOLINTEND(misc-explicit-constructor)

  [[nodiscard]] bool is_cpu() const { return kind == DeviceKind::cpu; }
  bool operator==(const Device& other) const {
    return kind == other.kind && (is_cpu() || index == other.index);
  }

  DeviceKind kind = DeviceKind::cpu;
  /// There is one CPU device, whatever this says.
  int index = 0;

 private:
  static Device parse(std::string_view text);
};

CALOTYPE_API std::string_view name(DeviceKind kind);
/// "cpu", "cuda:0".
CALOTYPE_API std::string name(const Device& device);
CALOTYPE_API std::ostream& operator<<(std::ostream& stream, const Device& device);

// The first question about CUDA or OpenCL loads its driver, which a forked child cannot then use.

CALOTYPE_API int device_count(DeviceKind kind);
/// Why the device cannot be used; empty if it can.
CALOTYPE_API std::string unavailable_reason(const Device& device);
CALOTYPE_API bool cuda_available();
CALOTYPE_API bool opencl_available();

/// Sets the number of the device that the schedules `cuda` and `opencl` use for data on the host.
CALOTYPE_API void set_gpu(int index);
CALOTYPE_API int gpu();

/// Kernels on a GPU return before they are done. This waits for those on the thread's stream.
CALOTYPE_API void synchronize(const Device& device);

/// Gives back the device memory and the pinned host memory that are kept for reuse.
CALOTYPE_API void release_cached_memory();

/// While it lives, this thread's work on a CUDA device goes to `stream`, a cudaStream_t of that
/// device's primary context. Otherwise it goes to the default stream.
class CALOTYPE_API StreamGuard {
 public:
  StreamGuard(const Device& device, void* stream);
  ~StreamGuard();
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;

  static void* current(const Device& device);

 private:
  Device device_;
  void* stream_;
  const StreamGuard* outer_;
};

}  // namespace calotype
