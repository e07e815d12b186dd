#include "calotype/gpu/device.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <charconv>
#include <ostream>

#include "calotype/core/error.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

constexpr std::array<std::string_view, 3> kind_names = {"cpu", "cuda", "opencl"};

std::atomic<int> chosen_gpu = 0;
thread_local const StreamGuard* innermost_guard = nullptr;

}  // namespace

Device Device::parse(std::string_view text) {
  const size_t colon = text.find(':');
  Device device(static_cast<DeviceKind>(position_of(text.substr(0, colon), kind_names, "device")));
  if (colon != std::string_view::npos) {
    const std::string_view number = text.substr(colon + 1);
    const auto [end, error] =
        std::from_chars(number.data(), number.data() + number.size(), device.index);
    if (error != std::errc() || end != number.data() + number.size() || device.index < 0 ||
        (device.is_cpu() && device.index != 0)) {
      throw Error(ErrorCode::invalid_argument, fmt::format("'{}' is no device", printable(text)));
    }
  }
  return device;
}

std::string_view name(DeviceKind kind) {
  return kind_names[static_cast<size_t>(kind)];
}

std::string name(const Device& device) {
  return device.is_cpu() ? "cpu" : fmt::format("{}:{}", name(device.kind), device.index);
}

std::ostream& operator<<(std::ostream& stream, const Device& device) {
  return stream << name(device);
}

void set_gpu(int index) {
  if (index < 0) {
    throw Error(ErrorCode::invalid_argument, fmt::format("{} is no device number", index));
  }
  chosen_gpu = index;
}

int gpu() {
  return chosen_gpu;
}

StreamGuard::StreamGuard(const Device& device, void* stream)
    : device_(device), stream_(stream), outer_(innermost_guard) {
  if (device.kind != DeviceKind::cuda && stream != nullptr) {
    throw Error(ErrorCode::invalid_argument, fmt::format("{} takes no stream", name(device)));
  }
  innermost_guard = this;
}

StreamGuard::~StreamGuard() {
  innermost_guard = outer_;
}

void* StreamGuard::current(const Device& device) {
  const StreamGuard* guard = innermost_guard;
  while (guard != nullptr && guard->device_ != device) {
    guard = guard->outer_;
  }
  return guard == nullptr ? nullptr : guard->stream_;
}

}  // namespace calotype
