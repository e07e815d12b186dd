// Which devices there are.

#include <fmt/core.h>
#include <pthread.h>

#include <atomic>

#include "runtime/compute/gpu/drivers.h"

namespace calotype {
namespace detail {
namespace {

struct Driver {
  std::string_view title;
  GpuList (*find)();
  std::mutex loading = {};
  /// Never destroyed: tensors may outlive it, and a driver may be gone before the destructors run.
  std::atomic<const GpuList*> list = nullptr;
  std::atomic<bool> in_use = false;
  std::atomic<bool> lost = false;
};

constinit std::array<Driver, 2> drivers = {
    {{"CUDA", find_cuda_gpus}, {"OpenCL", find_opencl_gpus}}};

[[maybe_unused]] const int fork_hook = pthread_atfork(nullptr, nullptr, [] {
  for (Driver& driver : drivers) {
    driver.lost = driver.in_use.load();
  }
});

Driver& driver_of(DeviceKind kind) {
  return drivers[kind == DeviceKind::cuda ? 0 : 1];
}

const GpuList& load(Driver& driver) {
  driver.in_use = true;
  const std::scoped_lock lock(driver.loading);
  if (driver.list == nullptr) {
    auto list = std::make_unique<GpuList>();
    try {
      *list = driver.find();
    } catch (const Error& error) {
      list->problem = error.what();
    }
    driver.list = list.release();
  }
  const GpuList& list = *driver.list;
  driver.in_use = !list.gpus.empty();
  return list;
}

}  // namespace

bool is_started(const Device& device) noexcept {
  const GpuList* list = driver_of(device.kind).list;
  return list != nullptr && static_cast<size_t>(device.index) < list->gpus.size() &&
         list->gpus[device.index]->is_started();
}

bool lost_by_fork(DeviceKind kind) noexcept {
  return driver_of(kind).lost;
}

const GpuList& gpus_of(DeviceKind kind) {
  Driver& driver = driver_of(kind);
  if (driver.lost) {
    static const GpuList none{
        .problem = "its driver does not survive a fork; use spawn, or fork before the first use"};
    return none;
  }
  const GpuList* list = driver.list;
  return list != nullptr ? *list : load(driver);
}

Gpu& gpu_of(const Device& device) {
  if (const std::string reason = unavailable_reason(device); !reason.empty()) {
    throw Error(ErrorCode::unavailable, fmt::format("cannot use {}: {}", name(device), reason));
  }
  return *gpus_of(device.kind).gpus[device.index];
}

}  // namespace detail

int device_count(DeviceKind kind) {
  return kind == DeviceKind::cpu ? 1 : static_cast<int>(detail::gpus_of(kind).gpus.size());
}

std::string unavailable_reason(const Device& device) {
  if (device.is_cpu()) {
    return {};
  }
  const auto& [gpus, problem] = detail::gpus_of(device.kind);
  if (gpus.empty()) {
    return problem;
  }
  if (device.index < 0 || device.index >= std::ssize(gpus)) {
    return fmt::format("the last {} device is number {}", detail::driver_of(device.kind).title,
                       gpus.size() - 1);
  }
  return gpus[device.index]->info().problem;
}

bool cuda_available() {
  return unavailable_reason(DeviceKind::cuda).empty();
}

bool opencl_available() {
  return unavailable_reason(DeviceKind::opencl).empty();
}

void synchronize(const Device& device) {
  if (!device.is_cpu()) {
    detail::gpu_of(device).synchronize();
  }
}

void release_cached_memory() {
  for (const detail::Driver& driver : detail::drivers) {
    if (const detail::GpuList* list = driver.list; list != nullptr && !driver.lost) {
      for (const auto& each : list->gpus) {
        each->release_cached_memory();
      }
    }
  }
}

}  // namespace calotype
