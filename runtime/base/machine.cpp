#include "runtime/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "runtime/base/text.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

using Limit = std::optional<int64_t>;

// No limit reads "max" in version 2, and -1 or a huge number in version 1.

Limit cpu_quota_of(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? Limit((quota + period - 1) / period) : std::nullopt;
}

Limit memory_limit_of(const fs::path& group) {
  int64_t bytes = 0;
  if (!(std::ifstream(group / "memory.max") >> bytes)) {
    std::ifstream(group / "memory.limit_in_bytes") >> bytes;
  }
  return bytes > 0 ? Limit(bytes) : std::nullopt;
}

Limit tightest_limit(const fs::path& root, const std::string& controller,
                     Limit (*limit_of)(const fs::path&)) {
  Limit tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 lists no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const Limit limit = limit_of(mount / group)) {
        tightest = std::min(*limit, tightest.value_or(*limit));
      }
      if (group.empty()) {
        break;
      }
    }
  }
  return tightest;
}

/// What follows the colon on the first line of a file in /proc that starts with `field`.
std::string field_of(const fs::path& path, std::string_view field) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (const size_t colon = line.find(": ");
        line.starts_with(field) && colon != std::string::npos) {
      return line.substr(colon + 2);
    }
  }
  return {};
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  return tightest_limit(root, "cpu", cpu_quota_of);
}

int usable_cpus(int process) {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(process, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cpus, cgroup_cpu_quota("/").value_or(cpus)));
}

int ranks_on_this_machine() {
  const auto variable = [](const char* name) {
    const char* text = std::getenv(name);
    return std::string_view(text == nullptr ? "" : text);
  };
  // Lightning sets no LOCAL_WORLD_SIZE. Ranks that meet on the loopback are all here.
  const bool are_all_here =
      variable("MASTER_ADDR") == "127.0.0.1" || variable("MASTER_ADDR") == "localhost";
  return to_number<int>(variable("LOCAL_WORLD_SIZE"))
      .value_or(to_number<int>(are_all_here ? variable("WORLD_SIZE") : "").value_or(1));
}

int64_t usable_memory(const fs::path& root) {
  int64_t bytes =
      1024 * std::strtoll(field_of(root / "proc/meminfo", "MemAvailable").c_str(), nullptr, 10);
  if (bytes <= 0) {
    bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  }
  return std::min(bytes, tightest_limit(root, "memory", memory_limit_of).value_or(bytes));
}

std::string cpu_name() {
  const std::string model = field_of("/proc/cpuinfo", "model name");
  return model.empty() ? "unknown CPU" : printable(model);
}

int64_t cache_bytes() {
  int64_t largest = 0;
  for (const char* index : {"index2", "index3", "index4"}) {
    int64_t kibibytes = 0;
    std::ifstream(fs::path("/sys/devices/system/cpu/cpu0/cache") / index / "size") >> kibibytes;
    largest = std::max(largest, kibibytes << 10);
  }
  return largest > 0 ? largest : 32 << 20;
}

}  // namespace calotype
