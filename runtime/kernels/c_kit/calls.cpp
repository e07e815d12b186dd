#include "runtime/kernels/c_kit/calls.h"

#include <HalideRuntimeCuda.h>
#include <HalideRuntimeOpenCL.h>

#include <algorithm>
#include <cstdio>

#include "calotype_config.h"
#include "runtime/portable/scratch.h"

#if CALOTYPE_HAS_CUDA && defined(__linux__)
#include <dlfcn.h>
#endif
#if CALOTYPE_RISCV_VECTOR_BITS
#include <sys/auxv.h>
#endif

#define CALOTYPE_VARIANT(kernel, dtype, method, schedule, isa, entry) extern "C" int entry(void**);
#include "variant_rows.inc"
#undef CALOTYPE_VARIANT

namespace calotype::standalone {
namespace {

constexpr std::array table = {
#define CALOTYPE_VARIANT(kernel, dtype, method, schedule, isa, entry) \
  Variant{kernel, dtype, method, #schedule, entry},
#include "variant_rows.inc"
#undef CALOTYPE_VARIANT
};

thread_local std::array<char, 256> last_error{};

void keep_error(std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
}

/// The user contexts that tell our calls from those of other pipelines on the same runtime.
char cpu_context = 0;
char gpu_context = 0;
thread_local bool has_halide_error = false;
halide_error_handler_t earlier_handler = nullptr;
halide_malloc_t earlier_malloc = halide_default_malloc;
halide_free_t earlier_free = halide_default_free;

/// Halide's own handler would abort.
void on_halide_error(void* context, const char* message) {
  if (context != &cpu_context && context != &gpu_context) {
    earlier_handler(context, message);
  } else if (!has_halide_error) {
    has_halide_error = true;
    keep_error(message);
  }
}

void install_hooks() {
  [[maybe_unused]] static const bool installed = [] {
    earlier_handler = halide_set_error_handler(on_halide_error);
    earlier_malloc = halide_set_custom_malloc([](void* context, size_t bytes) {
      return context == &cpu_context ? detail::allocate_scratch(bytes)
                                     : earlier_malloc(context, bytes);
    });
    earlier_free = halide_set_custom_free([](void* context, void* memory) {
      context == &cpu_context ? detail::release_scratch(memory) : earlier_free(context, memory);
    });
    return true;
  }();
}

template <typename Step>
void checked(const Step& step) {
  install_hooks();
  has_halide_error = false;
  if (const int code = step(); code != 0) {
    throw Failure{CALOTYPE_FAILED,
                  has_halide_error ? last_error.data() : "Halide's error " + std::to_string(code)};
  }
}

const halide_device_interface_t* interface_for([[maybe_unused]] const Variant& variant) {
#if CALOTYPE_HAS_CUDA
  if (variant.schedule == "cuda") {
#ifdef __linux__
    // Halide would open libcuda.so, which many containers lack. It looks among the loaded symbols
    // first.
    [[maybe_unused]] static const void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
#endif
    return halide_cuda_device_interface();
  }
#endif
#if CALOTYPE_HAS_OPENCL
  if (variant.schedule == "opencl") {
    return halide_opencl_device_interface();
  }
#endif
  return nullptr;
}

/// On another width the code would run, and give wrong results.
void check_vector_width() {
#if CALOTYPE_RISCV_VECTOR_BITS
  static const unsigned long bits = [] {
    unsigned long bytes = 0;
    if ((getauxval(AT_HWCAP) >> ('V' - 'A') & 1) != 0) {
      asm volatile("csrr %0, 0xc22" : "=r"(bytes));  // vlenb
    }
    return 8 * bytes;
  }();
  if (bits != CALOTYPE_RISCV_VECTOR_BITS) {
    throw Failure{CALOTYPE_FAILED, "these kernels are for " CALOTYPE_TARGET ", and this CPU has " +
                                       (bits == 0 ? "no" : std::to_string(bits) + "-bit") +
                                       " vectors"};
  }
#endif
}

halide_buffer_t* changeable(const Buffer& buffer) {
  return const_cast<halide_buffer_t*>(buffer.raw());
}

}  // namespace

calotype_status report_failure() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    keep_error(failure.what());
    return failure.status;
  } catch (const std::exception& error) {
    keep_error(error.what());
    return CALOTYPE_FAILED;
  }
}

const Variant* find_variant(std::string_view kernel, std::string_view dtype,
                            std::string_view method, const char* schedule, bool worth_threads) {
  const std::string_view asked = schedule == nullptr ? "auto" : schedule;
  const std::array<std::string_view, 3> liked = {worth_threads ? "parallel" : "simd",
                                                 worth_threads ? "simd" : "parallel", "scalar"};
  const auto rank = [&](const Variant& variant) {
    return std::ranges::find(liked, variant.schedule);
  };
  const Variant* best = nullptr;
  for (const Variant& variant : table) {
    if (variant.kernel == kernel && variant.dtype == dtype && variant.method == method &&
        (asked == "auto" ? best == nullptr || rank(variant) < rank(*best)
                         : variant.schedule == asked)) {
      best = &variant;
    }
  }
  return best;
}

void fail_as_missing(const std::string& what, const char* schedule) {
  throw Failure{CALOTYPE_NOT_GENERATED,
                what + " was not generated" +
                    (schedule == nullptr ? "" : std::string(" for the schedule ") + schedule)};
}

void run_tasks(int count, const std::function<void(int)>& task) {
  // NOLINTNEXTLINE(readability-non-const-parameter): as Halide has it
  const auto run = [](void* /*context*/, int index, uint8_t* closure) -> int {
    try {
      (*reinterpret_cast<const std::function<void(int)>*>(closure))(index);
      return halide_error_code_success;
    } catch (const std::bad_alloc&) {
      return halide_error_code_out_of_memory;
    }
  };
  auto* closure = reinterpret_cast<uint8_t*>(const_cast<std::function<void(int)>*>(&task));
  checked([&] { return halide_do_par_for(&cpu_context, run, 0, count, closure); });
}

Operands::~Operands() {
  for (size_t k = 0; k < count_; ++k) {
    halide_device_free(&gpu_context, on_device_[k]);
  }
}

const halide_buffer_t* Operands::input(const Buffer& buffer) {
  if (variant_.is_for_gpu()) {
    halide_buffer_t* raw = on_device_.at(count_++) = changeable(buffer);
    raw->set_host_dirty();
    checked([&] { return halide_copy_to_device(&gpu_context, raw, interface_for(variant_)); });
  }
  return buffer.raw();
}

const halide_buffer_t* Operands::input(const Buffer& windows, const Buffer& whole) {
  input(whole);
  changeable(windows)->device = whole.raw()->device;
  changeable(windows)->device_interface = whole.raw()->device_interface;
  return windows.raw();
}

const halide_buffer_t* Operands::output(const Buffer& buffer) {
  if (variant_.is_for_gpu()) {
    output_ = on_device_.at(count_++) = changeable(buffer);
  }
  return buffer.raw();
}

void Operands::call(void** arguments) {
  check_vector_width();
  void* context = variant_.is_for_gpu() ? &gpu_context : &cpu_context;
  arguments[0] = static_cast<void*>(&context);
  checked([&] { return variant_.entry(arguments); });
  if (output_ != nullptr) {
    checked([&] { return halide_copy_to_host(context, output_); });
  }
}

}  // namespace calotype::standalone

// Halide's runtime refers to it, and musl no longer has it.
#if defined(__linux__) && !defined(__GLIBC__)
#undef fopen64
extern "C" [[gnu::weak]] FILE* fopen64(const char* path, const char* mode) {
  return std::fopen(path, mode);
}
#endif

const char* calotype_last_error() {
  return calotype::standalone::last_error.data();
}
