#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

// What the system says about the machine, and about this process's share of it.
namespace calotype {

/// The tightest CPU quota of this process's cgroups, rounded up. `root` stands for "/".
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

/// The CPUs that affinity and the cgroup quota allow. `process` is an id, or 0 for this one.
int usable_cpus(int process = 0);

/// The training processes that a launcher has started here, going by the environment.
int ranks_on_this_machine();

/// The bytes that the system could give without swapping, within the cgroups' limits.
int64_t usable_memory(const std::filesystem::path& root = "/");

std::string cpu_name();

/// The size of the CPU's largest cache, or a guess.
int64_t cache_bytes();

}  // namespace calotype
