#pragma once

#include <HalideRuntime.h>

#include <exception>

#include "runtime/compute/gpu/gpu.h"

// Connects Halide's GPU pipelines to Calotype's devices.
namespace calotype::detail {

/// While it lives, the GPU pipelines that this thread calls launch on one device.
///
/// It stands in for Halide's GPU runtimes, which make a context of their own, cannot take a view
/// that starts anywhere in OpenCL memory, and abort on some errors.
class Launcher {
 public:
  explicit Launcher(const Device& device);
  ~Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  /// Makes a buffer's `host` pointer its device address. Other arguments stay as they are.
  void adopt(const halide_buffer_t* buffer) const;
  void adopt(const void* /*scalar*/) const {}

  /// Throws what the driver reported, if anything.
  void check() const;

  /// For the functions that generated code calls.
  static int use_code(const char* code) noexcept;
  static int launch(const Launch& shape, const size_t* sizes, void** values,
                    const int8_t* is_buffer) noexcept;

 private:
  Gpu& gpu_;
  const char* code_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace calotype::detail
