#pragma once

#include <cstddef>

// The few calls of CUDA's driver API that Calotype makes, declared here so that building needs no
// toolkit. A test compares them with <cuda.h> where that is installed.
namespace calotype::detail::cuda {

/// Contexts, modules, functions, streams and events.
using Handle = void*;
using Address = unsigned long long;

inline constexpr int out_of_memory = 2;
inline constexpr int not_initialized = 3;
inline constexpr int no_device = 100;
inline constexpr int capability_major = 75;
inline constexpr int capability_minor = 76;
inline constexpr Address per_thread_stream = 2;
inline constexpr unsigned event_without_timing = 2;
inline constexpr int error_log_option = 5;
inline constexpr int error_log_size_option = 6;

/// X(name, the suffix of its symbol, parameters). Each returns 0 or an error.
#define CALOTYPE_CUDA_CALLS(X)                                                                     \
  X(cuInit, "", (unsigned))                                                                        \
  X(cuGetErrorString, "", (int, const char**))                                                     \
  X(cuDeviceGetCount, "", (int*))                                                                  \
  X(cuDeviceGet, "", (int*, int))                                                                  \
  X(cuDeviceGetName, "", (char*, int, int))                                                        \
  X(cuDeviceGetAttribute, "", (int*, int, int))                                                    \
  X(cuDeviceTotalMem, "_v2", (size_t*, int))                                                       \
  X(cuDevicePrimaryCtxRetain, "", (Handle*, int))                                                  \
  X(cuCtxPushCurrent, "_v2", (Handle))                                                             \
  X(cuCtxPopCurrent, "_v2", (Handle*))                                                             \
  X(cuCtxSynchronize, "", ())                                                                      \
  X(cuMemAlloc, "_v2", (Address*, size_t))                                                         \
  X(cuMemFree, "_v2", (Address))                                                                   \
  X(cuMemHostAlloc, "", (void**, size_t, unsigned))                                                \
  X(cuMemFreeHost, "", (void*))                                                                    \
  X(cuMemcpyHtoDAsync, "_v2", (Address, const void*, size_t, Handle))                              \
  X(cuMemcpyDtoHAsync, "_v2", (void*, Address, size_t, Handle))                                    \
  X(cuEventCreate, "", (Handle*, unsigned))                                                        \
  X(cuEventDestroy, "_v2", (Handle))                                                               \
  X(cuEventRecord, "", (Handle, Handle))                                                           \
  X(cuEventSynchronize, "", (Handle))                                                              \
  X(cuStreamSynchronize, "", (Handle))                                                             \
  X(cuStreamIsCapturing, "", (Handle, int*))                                                       \
  X(cuModuleLoadDataEx, "", (Handle*, const void*, unsigned, int*, void**))                        \
  X(cuModuleGetFunction, "", (Handle*, Handle, const char*))                                       \
  X(cuLaunchKernel, "",                                                                            \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, \
     void**))

}  // namespace calotype::detail::cuda
