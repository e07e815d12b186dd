#pragma once

#include <filesystem>
#include <optional>

namespace calotype {

/// The CPUs that this process can keep busy: its affinity, capped by its cgroup's quota.
int usable_cpus();

/// The tightest CPU quota, rounded up, of the process's cgroup and its ancestors (v1 or v2).
/// `root` is where /proc and /sys are.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace calotype
