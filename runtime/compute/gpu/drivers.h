#pragma once

#include <dlfcn.h>

#include <string>

#include "calotype/core/error.h"
#include "runtime/compute/gpu/gpu.h"

// The drivers are loaded at run time, so that one binary runs with or without them.
namespace calotype::detail {

/// These throw an Error that says why there are no devices.
GpuList find_cuda_gpus();
GpuList find_opencl_gpus();

/// A shared library that stays loaded.
class DriverLibrary {
 public:
  DriverLibrary(const char* file, const std::string& if_missing)
      : file_(file), handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
      throw Error(ErrorCode::unavailable, if_missing + " (" + file + " cannot be loaded)");
    }
  }

  /// Converts to a pointer to any function.
  struct Symbol {
    template <typename Function>
    operator Function*() const {  // NOLINT(misc-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
    void* address;
  };

  Symbol operator[](const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) {
      throw Error(ErrorCode::unavailable, file_ + " is too old: it has no " + symbol);
    }
    return {address};
  }

 private:
  std::string file_;
  void* handle_;
};

}  // namespace calotype::detail
