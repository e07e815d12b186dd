#include "runtime/compute/gpu/launcher.h"

#include <HalideRuntimeCuda.h>
#include <HalideRuntimeOpenCL.h>

#include <utility>

namespace calotype::detail {
namespace {

thread_local Launcher* current = nullptr;

}  // namespace

Launcher::Launcher(const Device& device) : gpu_(gpu_of(device)) {
  current = this;
}

Launcher::~Launcher() {
  current = nullptr;
}

void Launcher::adopt(const halide_buffer_t* buffer) const {
  // With an address and nothing dirty, Halide's own allocating and copying are never reached.
  auto& changed = *const_cast<halide_buffer_t*>(buffer);
  changed.device = reinterpret_cast<uintptr_t>(std::exchange(changed.host, nullptr));
  changed.device_interface = gpu_.device().kind == DeviceKind::cuda
                                 ? halide_cuda_device_interface()
                                 : halide_opencl_device_interface();
}

void Launcher::check() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

int Launcher::use_code(const char* code) noexcept {
  if (current == nullptr) {
    return halide_error_code_no_device_interface;
  }
  current->code_ = code;
  return halide_error_code_success;
}

int Launcher::launch(const Launch& shape, const size_t* sizes, void** values,
                     const int8_t* is_buffer) noexcept {
  try {
    std::array<Launch::Argument, Launch::most_arguments> arguments{};
    size_t count = 0;
    for (; sizes[count] != 0; ++count) {
      const bool is_address = is_buffer[count] != 0;
      void* value =
          is_address ? &static_cast<halide_buffer_t*>(values[count])->device : values[count];
      arguments.at(count) = {value, sizes[count], is_address};
    }
    Launch whole = shape;
    whole.code = current->code_;
    whole.arguments = std::span(arguments).first(count);
    current->gpu_.launch(whole);
    return halide_error_code_success;
  } catch (...) {
    current->failure_ = std::current_exception();
    return halide_error_code_device_run_failed;
  }
}

}  // namespace calotype::detail

// These replace the weak definitions in Halide's runtime.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, misc-*)
#define CALOTYPE_GPU_HOOKS(api)                                                                   \
  extern "C" int halide_##api##_initialize_kernels(void*, void**, const char* code, int) {        \
    return calotype::detail::Launcher::use_code(code);                                            \
  }                                                                                               \
  extern "C" void halide_##api##_finalize_kernels(void*, void*) {}                                \
  extern "C" int halide_##api##_run(void*, void*, const char* kernel, int blocks_x, int blocks_y, \
                                    int blocks_z, int threads_x, int threads_y, int threads_z,    \
                                    int shared_bytes, size_t* sizes, void** values,               \
                                    int8_t* is_buffer) {                                          \
    return calotype::detail::Launcher::launch({nullptr,                                           \
                                               kernel,                                            \
                                               {blocks_x, blocks_y, blocks_z},                    \
                                               {threads_x, threads_y, threads_z},                 \
                                               shared_bytes,                                      \
                                               {}},                                               \
                                              sizes, values, is_buffer);                          \
  }

CALOTYPE_GPU_HOOKS(cuda)
CALOTYPE_GPU_HOOKS(opencl)
// NOLINTEND(readability-inconsistent-declaration-parameter-name, misc-*)
