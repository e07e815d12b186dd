// Device memory here is shared virtual memory. It has addresses, as CUDA's does, so a view may
// start at any element; OpenCL's older buffers can only be cut at multiples of 128 bytes or more.

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/base/text.h"
#include "runtime/compute/gpu/drivers.h"

namespace calotype::detail {
namespace {

struct OpenClApi {
  DriverLibrary library{"libOpenCL.so.1", "no OpenCL driver"};
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CALOTYPE_LOAD(name) decltype(&::name) name = library[#name]
  CALOTYPE_LOAD(clGetPlatformIDs);
  CALOTYPE_LOAD(clGetDeviceIDs);
  CALOTYPE_LOAD(clGetDeviceInfo);
  CALOTYPE_LOAD(clCreateContext);
  CALOTYPE_LOAD(clCreateCommandQueueWithProperties);
  CALOTYPE_LOAD(clSVMAlloc);
  CALOTYPE_LOAD(clSVMFree);
  CALOTYPE_LOAD(clEnqueueSVMMemcpy);
  CALOTYPE_LOAD(clCreateProgramWithSource);
  CALOTYPE_LOAD(clBuildProgram);
  CALOTYPE_LOAD(clGetProgramBuildInfo);
  CALOTYPE_LOAD(clReleaseProgram);
  CALOTYPE_LOAD(clCreateKernel);
  CALOTYPE_LOAD(clSetKernelArg);
  CALOTYPE_LOAD(clSetKernelArgSVMPointer);
  CALOTYPE_LOAD(clEnqueueNDRangeKernel);
  CALOTYPE_LOAD(clFlush);
  CALOTYPE_LOAD(clFinish);
#undef CALOTYPE_LOAD

  /// Zero if the driver does not know it.
  template <typename Value>
  Value property(cl_device_id device, cl_device_info which) const {
    Value value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some values are handles
    clGetDeviceInfo(device, which, sizeof(value), static_cast<void*>(&value), nullptr);
    return value;
  }
};

class OpenClGpu final : public Gpu {
 public:
  OpenClGpu(std::shared_ptr<const OpenClApi> api, int index, cl_device_id id, GpuInfo info)
      : Gpu({DeviceKind::opencl, index}, std::move(info)), api_(std::move(api)), id_(id) {}

  void upload(void* to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void synchronize() override { check(api_->clFinish(queue()), "finish its work"); }

  void launch(const Launch& launch) override {
    cl_command_queue commands = queue();
    // A kernel holds its arguments, so one thread sets them at a time.
    const std::scoped_lock lock(mutex_);
    cl_kernel& kernel = kernels_[{launch.code, launch.kernel}];
    const bool is_new = kernel == nullptr;
    if (is_new) {
      cl_int status = CL_SUCCESS;
      kernel = api_->clCreateKernel(program_for(launch.code), launch.kernel, &status);
      check(status, "find a kernel");
    }
    set_arguments(kernel, launch);
    std::array<size_t, 3> local{};
    std::array<size_t, 3> global{};
    for (size_t k = 0; k < local.size(); ++k) {
      local[k] = launch.threads[k];
      global[k] = local[k] * launch.blocks[k];
    }
    check(api_->clEnqueueNDRangeKernel(commands, kernel, global.size(), nullptr, global.data(),
                                       local.data(), 0, nullptr, nullptr),
          "launch a kernel");
    // A driver may compile on a thread of its own, which must not still be at it when we exit.
    check(is_new ? api_->clFinish(commands) : api_->clFlush(commands), "run a kernel");
  }

 private:
  void check(cl_int status, std::string_view action) const {
    if (status == CL_SUCCESS) {
      return;
    }
    const bool full = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    throw Error(full ? ErrorCode::too_large : ErrorCode::device,
                fmt::format("{} could not {}: {}OpenCL error {}", name(device()), action,
                            full ? "out of memory, " : "", status));
  }

  cl_command_queue queue() {
    const std::scoped_lock lock(mutex_);
    cl_int status = CL_SUCCESS;
    if (context_ == nullptr) {
      context_ = api_->clCreateContext(nullptr, 1, &id_, nullptr, nullptr, &status);
      check(status, "start");
    }
    if (queue_ == nullptr) {
      queue_ = api_->clCreateCommandQueueWithProperties(context_, id_, nullptr, &status);
      check(status, "start");
      mark_started();
    }
    return queue_;
  }

  void copy(void* to, const void* from, size_t bytes) {
    check(api_->clEnqueueSVMMemcpy(queue(), CL_TRUE, to, from, bytes, 0, nullptr, nullptr), "copy");
  }

  cl_program program_for(const char* code) {
    if (const auto found = programs_.find(code); found != programs_.end()) {
      return found->second;
    }
    if (std::string_view(code).find("cl_khr_fp64") != std::string_view::npos &&
        !info().has_doubles) {
      throw Error(ErrorCode::unavailable,
                  fmt::format("{} has no float64, which this needs", name(device())));
    }
    cl_int status = CL_SUCCESS;
    cl_program program = api_->clCreateProgramWithSource(context_, 1, &code, nullptr, &status);
    check(status, "compile a kernel");
    status = api_->clBuildProgram(program, 1, &id_, "-w", nullptr, nullptr);
    if (status != CL_SUCCESS) {
      std::string log(size_t{1} << 16, '\0');
      api_->clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(),
                                  nullptr);
      api_->clReleaseProgram(program);
      log.resize(std::min(log.find('\n'), log.find('\0')));
      check(status, fmt::format("compile a kernel ({})", printable(log)));
    }
    return programs_[code] = program;
  }

  void set_arguments(cl_kernel kernel, const Launch& launch) const {
    cl_uint index = 0;
    for (const auto& [value, size, is_address] : launch.arguments) {
      check(is_address ? api_->clSetKernelArgSVMPointer(kernel, index, *static_cast<void**>(value))
                       : api_->clSetKernelArg(kernel, index, size, value),
            "take an argument");
      ++index;
    }
    // Halide's kernels all end with one for local memory, which may not be empty.
    check(api_->clSetKernelArg(kernel, index, std::max(launch.shared_bytes, 1), nullptr),
          "take an argument");
  }

  void* reserve(size_t bytes) override {
    queue();
    return api_->clSVMAlloc(context_, CL_MEM_READ_WRITE, bytes, 0);
  }

  void release(void* address) noexcept override {
    api_->clFinish(queue_);
    api_->clSVMFree(context_, address);
  }

  std::shared_ptr<const OpenClApi> api_;
  cl_device_id id_;
  std::mutex mutex_;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::map<const char*, cl_program> programs_;
  std::map<std::pair<const char*, const char*>, cl_kernel> kernels_;
};

GpuInfo describe(const OpenClApi& api, cl_device_id id) {
  constexpr size_t block_threads = 256;
  GpuInfo info{printable(api.property<std::array<char, 1024>>(id, CL_DEVICE_NAME).data()),
               api.property<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE),
               (api.property<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0,
               api.property<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
               api.property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
  if (api.property<cl_device_svm_capabilities>(id, CL_DEVICE_SVM_CAPABILITIES) == 0) {
    info.problem =
        "its driver lacks the shared virtual memory of OpenCL 2.0; drivers that have it are Mesa's "
        "Rusticl from 25.2, Intel's compute runtime, AMD's ROCm, NVIDIA's and PoCL";
  } else if (api.property<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) < block_threads) {
    info.problem = "it cannot run 256 threads in a group";
  }
  return info;
}

/// Asks `list(count, items, found)` for its length, and then for its items.
template <typename Item, typename List>
std::vector<Item> all_of(List list) {
  cl_uint count = 0;
  list(0, nullptr, &count);
  std::vector<Item> items(count);
  if (count > 0 && list(count, items.data(), nullptr) != CL_SUCCESS) {
    items.clear();
  }
  return items;
}

}  // namespace

GpuList find_opencl_gpus() {
  const auto api = std::make_shared<const OpenClApi>();
  // Device 0 should be the one that people mean: usable, and a GPU.
  std::multimap<std::pair<bool, bool>, std::pair<cl_device_id, GpuInfo>> found;
  for (cl_platform_id platform : all_of<cl_platform_id>(api->clGetPlatformIDs)) {
    const auto devices = [&](cl_uint count, cl_device_id* ids, cl_uint* total) {
      return api->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids, total);
    };
    for (cl_device_id id : all_of<cl_device_id>(devices)) {
      const GpuInfo info = describe(*api, id);
      found.emplace(std::pair(!info.problem.empty(), info.is_cpu), std::pair(id, info));
    }
  }
  if (found.empty()) {
    throw Error(ErrorCode::unavailable, "no OpenCL driver offers a device");
  }
  GpuList list;
  for (const auto& [rank, device] : found) {
    list.gpus.push_back(std::make_unique<OpenClGpu>(api, static_cast<int>(list.gpus.size()),
                                                    device.first, device.second));
  }
  return list;
}

}  // namespace calotype::detail
