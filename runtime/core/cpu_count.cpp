#include "calotype/core/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>

namespace calotype {
namespace {

namespace fs = std::filesystem;

std::optional<int> quota_of(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  // No limit reads "max" in version 2 and -1 in version 1.
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 lists no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const std::optional<int> quota = quota_of(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) {
        break;
      }
    }
  }
  return tightest;
}

int usable_cpus() {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cpus, cgroup_cpu_quota("/").value_or(cpus)));
}

}  // namespace calotype
