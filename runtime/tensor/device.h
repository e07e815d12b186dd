#pragma once

#include <string>

namespace calotype {

enum class DeviceKind { cpu };

/// Where a tensor's memory is.
struct Device {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  bool operator==(const Device&) const = default;
};

inline std::string name(const Device& /*device*/) {
  return "cpu";
}

}  // namespace calotype
