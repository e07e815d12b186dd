#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "runtime/base/text.h"
#include "runtime/compute/gpu/cuda_api.h"
#include "runtime/compute/gpu/drivers.h"

// CUDA devices, through the driver's library, which is loaded at run time.
namespace calotype::detail {
namespace {

using cuda::Address;
using cuda::Handle;

struct Api {
  DriverLibrary library{"libcuda.so.1", "no NVIDIA driver"};
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CALOTYPE_LOAD(name, suffix, parameters) int(*name) parameters = library[#name suffix];
  CALOTYPE_CUDA_CALLS(CALOTYPE_LOAD)
#undef CALOTYPE_LOAD

  [[nodiscard]] std::string describe(int status) const {
    const char* text = nullptr;
    cuGetErrorString(status, &text);
    return fmt::format("{} (CUDA error {})", text == nullptr ? "unknown error" : text, status);
  }
};

Address address_of(const void* pointer, size_t offset = 0) {
  return reinterpret_cast<uintptr_t>(pointer) + offset;
}

class CudaGpu final : public Gpu {
 public:
  CudaGpu(std::shared_ptr<const Api> api, int index, int handle, GpuInfo info)
      : Gpu({DeviceKind::cuda, index}, std::move(info)), api_(std::move(api)), handle_(handle) {}

  void upload(void* to, const void* from, size_t bytes) override {
    check_not_captured("copy from the host");
    const Current current(*this);
    with_stages([&](Stages& stages) {
      for (size_t done = 0; done < bytes; done += stage_bytes) {
        const size_t size = std::min(stage_bytes, bytes - done);
        const Stage& stage = next_free(stages);
        std::memcpy(stage.memory, static_cast<const std::byte*>(from) + done, size);
        check(api_->cuMemcpyHtoDAsync(address_of(to, done), stage.memory, size, stream()),
              "copy in");
        mark_busy(stage);
      }
    });
  }

  void download(void* to, const void* from, size_t bytes) override {
    check_not_captured("copy to the host");
    const Current current(*this);
    with_stages([&](Stages& stages) {
      // Each round starts one piece, and then takes the one before it.
      for (size_t done = 0; done < bytes + stage_bytes; done += stage_bytes) {
        const Stage& earlier = stages[0];
        if (done < bytes) {
          const Stage& stage = free_stage(stages[1]);
          const size_t size = std::min(stage_bytes, bytes - done);
          check(api_->cuMemcpyDtoHAsync(stage.memory, address_of(from, done), size, stream()),
                "copy out");
          mark_busy(stage);
        }
        if (done > 0) {
          const size_t start = done - stage_bytes;
          check(api_->cuEventSynchronize(earlier.busy), "finish its work");
          std::memcpy(static_cast<std::byte*>(to) + start, earlier.memory,
                      std::min(stage_bytes, bytes - start));
        }
        std::swap(stages[0], stages[1]);
      }
    });
  }

  void launch(const Launch& launch) override {
    const Current current(*this);
    std::array<void*, Launch::most_arguments> values{};
    std::ranges::transform(launch.arguments, values.begin(), &Launch::Argument::value);
    const auto& [blocks, threads] = std::tie(launch.blocks, launch.threads);
    check(api_->cuLaunchKernel(function_for(launch), blocks[0], blocks[1], blocks[2], threads[0],
                               threads[1], threads[2], launch.shared_bytes, stream(), values.data(),
                               nullptr),
          "launch a kernel");
  }

  void synchronize() override {
    check_not_captured("wait");
    const Current current(*this);
    check(api_->cuStreamSynchronize(stream()), "finish its work");
  }

  void wait_for_every_stream() noexcept override {
    if (is_started()) {
      when_idle([] {});
    }
  }

  void release_cached_memory() noexcept override {
    Gpu::release_cached_memory();
    const std::scoped_lock lock(mutex_);
    if (!idle_stages_.empty()) {
      when_idle([this] {
        for (const Stages& stages : idle_stages_) {
          std::ranges::for_each(stages, [this](const Stage& stage) { destroy(stage); });
        }
      });
      idle_stages_.clear();
    }
  }

 private:
  static constexpr size_t stage_bytes = 4 << 20;

  /// Pinned memory, which the device copies at full speed while the host fills another.
  struct Stage {
    void* memory = nullptr;
    /// An event after the latest copy that uses it.
    Handle busy = nullptr;
  };
  using Stages = std::array<Stage, 2>;

  /// Makes the primary context, which PyTorch and CuPy use too, current for a scope.
  class Current {
   public:
    explicit Current(CudaGpu& gpu) : api_(*gpu.api_) {
      gpu.check(api_.cuCtxPushCurrent(gpu.context()), "enter its context");
    }
    ~Current() {
      Handle ours = nullptr;
      api_.cuCtxPopCurrent(&ours);
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const Api& api_;
  };

  void check(int status, std::string_view action) const {
    if (status != 0) {
      throw Error(
          status == cuda::out_of_memory ? ErrorCode::too_large : ErrorCode::device,
          fmt::format("{} could not {}: {}", name(device()), action, api_->describe(status)));
    }
  }

  [[nodiscard]] Handle stream() const { return StreamGuard::current(device()); }

  /// Taken on first use, since a context costs hundreds of megabytes, and then kept.
  Handle context() {
    const std::scoped_lock lock(mutex_);
    if (context_ == nullptr) {
      Handle retained = nullptr;
      check(api_->cuDevicePrimaryCtxRetain(&retained, handle_), "start");
      context_ = retained;
      mark_started();
    }
    return context_;
  }

  void check_not_captured(std::string_view action) override {
    // The default stream cannot be captured.
    if (stream() == nullptr) {
      return;
    }
    const Current current(*this);
    int capturing = 0;
    check(api_->cuStreamIsCapturing(stream(), &capturing), "ask about its stream");
    if (capturing != 0) {
      throw Error(ErrorCode::unavailable,
                  fmt::format("{} cannot {} while its stream is captured into a CUDA graph; make "
                              "this call outside the capture",
                              name(device()), action));
    }
  }

  Handle compile(const char* code) const {
    std::array<char, 1024> log{};
    std::array options = {cuda::error_log_option, cuda::error_log_size_option};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a number in a pointer's place
    std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
    Handle module = nullptr;
    const int status =
        api_->cuModuleLoadDataEx(&module, code, options.size(), options.data(), values.data());
    check(status, log[0] == '\0' ? "compile a kernel"
                                 : fmt::format("compile a kernel ({})", printable(log.data())));
    return module;
  }

  Handle function_for(const Launch& launch) {
    const std::scoped_lock lock(mutex_);
    Handle& function = functions_[{launch.code, launch.kernel}];
    if (function == nullptr) {
      Handle& module = modules_[launch.code];
      Handle loaded = nullptr;
      if (module == nullptr) {
        module = compile(launch.code);
      }
      check(api_->cuModuleGetFunction(&loaded, module, launch.kernel), "find a kernel");
      function = loaded;
    }
    return function;
  }

  /// Lends a pair of stages, so that threads do not wait for each other.
  template <typename Use>
  void with_stages(Use use) {
    std::list<Stages> lent;
    const auto give_back = [&] {
      const std::scoped_lock lock(mutex_);
      idle_stages_.splice(idle_stages_.end(), lent);
    };
    if (const std::scoped_lock lock(mutex_); idle_stages_.empty()) {
      lent.emplace_back();
    } else {
      lent.splice(lent.end(), idle_stages_, idle_stages_.begin());
    }
    try {
      use(lent.front());
    } catch (...) {
      give_back();
      throw;
    }
    give_back();
  }

  const Stage& free_stage(Stage& stage) {
    Handle made = nullptr;
    if (stage.memory == nullptr) {
      check(api_->cuMemHostAlloc(&made, stage_bytes, 0), "pin host memory");
      stage.memory = made;
    }
    if (stage.busy == nullptr) {
      check(api_->cuEventCreate(&made, cuda::event_without_timing), "make an event");
      stage.busy = made;
    }
    check(api_->cuEventSynchronize(stage.busy), "finish its work");
    return stage;
  }

  const Stage& next_free(Stages& stages) {
    std::swap(stages[0], stages[1]);
    return free_stage(stages[0]);
  }

  void mark_busy(const Stage& stage) {
    check(api_->cuEventRecord(stage.busy, stream()), "record an event");
  }

  void destroy(const Stage& stage) const {
    if (stage.memory != nullptr) {
      api_->cuMemFreeHost(stage.memory);
    }
    if (stage.busy != nullptr) {
      api_->cuEventDestroy(stage.busy);
    }
  }

  /// For freeing, which has no one to tell of an error. There must be a context.
  template <typename Work>
  void when_idle(Work work) noexcept {
    if (api_->cuCtxPushCurrent(context_) == 0) {
      api_->cuCtxSynchronize();
      work();
      Handle ours = nullptr;
      api_->cuCtxPopCurrent(&ours);
    }
  }

  void* reserve(size_t bytes) override {
    const Current current(*this);
    Address address = 0;
    const int status = api_->cuMemAlloc(&address, bytes);
    if (status == cuda::out_of_memory) {
      return nullptr;
    }
    check(status, "allocate memory");
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  void release(void* address) noexcept override {
    when_idle([&] { api_->cuMemFree(address_of(address)); });
  }

  std::shared_ptr<const Api> api_;
  int handle_;
  std::mutex mutex_;
  Handle context_ = nullptr;
  std::map<const char*, Handle> modules_;
  std::map<std::pair<const char*, const char*>, Handle> functions_;
  std::list<Stages> idle_stages_;
};

}  // namespace

GpuList find_cuda_gpus() {
  const auto api = std::make_shared<const Api>();
  const auto check = [&](int status) {
    if (status == cuda::no_device) {
      throw Error(ErrorCode::unavailable, "the NVIDIA driver sees no device");
    }
    if (status != 0) {
      throw Error(ErrorCode::unavailable,
                  fmt::format("the NVIDIA driver did not start: {}{}", api->describe(status),
                              status == cuda::not_initialized ? "; was this process forked?" : ""));
    }
  };
  check(api->cuInit(0));
  int count = 0;
  check(api->cuDeviceGetCount(&count));
  check(count == 0 ? cuda::no_device : 0);

  GpuList list;
  for (int index = 0; index < count; ++index) {
    int handle = 0;
    std::array<char, 256> title{};
    std::pair<int, int> capability;
    GpuInfo info;
    check(api->cuDeviceGet(&handle, index));
    check(api->cuDeviceGetName(title.data(), title.size() - 1, handle));
    check(api->cuDeviceTotalMem(&info.memory_bytes, handle));
    check(api->cuDeviceGetAttribute(&capability.first, cuda::capability_major, handle));
    check(api->cuDeviceGetAttribute(&capability.second, cuda::capability_minor, handle));
    info.name = printable(title.data());
    if (capability < std::pair(6, 1)) {
      info.problem = fmt::format("its compute capability is {}.{}, and 6.1 is the least",
                                 capability.first, capability.second);
    }
    list.gpus.push_back(std::make_unique<CudaGpu>(api, index, handle, info));
  }
  return list;
}

}  // namespace calotype::detail
