#include <sched.h>

#include <atomic>
#include <thread>

#include "calotype/core/thread_pool.h"
#include "runtime/base/machine.h"
#include "runtime/base/memory_budget.h"
#include "runtime/base/parallel.h"
#include "runtime/portable/scratch.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

TEST(CpuCount, TakesTheTightestVersion2Quota) {
  TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/jobs/ours\n");
  root.write("sys/fs/cgroup/jobs/ours/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 3);
}

TEST(CpuCount, ReadsAVersion1QuotaInAContainer) {
  TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 2);
}

TEST(Memory, IsWhatTheSystemHasFreeWithinTheCgroupsLimit) {
  TemporaryFolder root;
  root.write("proc/meminfo", "MemTotal:     9000 kB\nMemAvailable:     4000 kB\n");
  root.write("proc/self/cgroup", "0::/job\n");
  root.write("sys/fs/cgroup/job/memory.max", "max\n");
  EXPECT_EQ(usable_memory(root.path()), 4000 * 1024);
  root.write("sys/fs/cgroup/memory.max", "123456\n");
  EXPECT_EQ(usable_memory(root.path()), 123456);
}

TEST(CpuCount, FollowsAffinity) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_cpus(), 1);
  }).join();
}

TEST(Scratch, ReusesTheTightestFreedBlockAndNeverALiveOne) {
  std::jthread([] {
    void* small = detail::allocate_scratch(1000);
    void* large = detail::allocate_scratch(100'000);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(small) % 64, 0);
    detail::release_scratch(large);
    detail::release_scratch(small);
    EXPECT_EQ(detail::allocate_scratch(900), small);
    EXPECT_EQ(detail::allocate_scratch(900), large);
    void* third = detail::allocate_scratch(900);
    EXPECT_THAT(third, testing::Not(testing::AnyOf(small, large)));
    for (void* memory : {small, large, third}) {
      detail::release_scratch(memory);
    }
  }).join();
}

TEST(MemoryBudget, LargeSharesTakeTurnsAndAnOversizedOneRunsAlone) {
  MemoryBudget budget(100);
  std::atomic<size_t> held = 0;
  parallel_for(200, 4, [&](size_t index, int /*slot*/) {
    const size_t bytes = index % 10 == 0 ? 500 : 40;
    const MemoryBudget::Share share(budget, bytes);
    EXPECT_LE(held += bytes, std::max<size_t>(bytes, 100));
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    held -= bytes;
  });
}

}  // namespace
}  // namespace calotype::test
