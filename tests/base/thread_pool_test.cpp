#include "calotype/core/thread_pool.h"

#include <atomic>
#include <latch>
#include <set>
#include <thread>

#include "runtime/base/parallel.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

TEST(ThreadPool, RunsEachIndexOnceAndNeverSharesASlot) {
  for (const size_t count : {0, 1, 2, 7, 5000}) {
    std::vector<std::atomic<int>> runs(count);
    std::array<std::atomic<int>, 4> users{};
    parallel_for(count, 4, [&](size_t index, int slot) {
      EXPECT_EQ(++users.at(slot), 1);
      ++runs[index];
      --users.at(slot);
    });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), count);
  }
}

TEST(ThreadPool, UsesAllTheThreadsAtOnce) {
  std::latch everyone(4);
  std::array<std::thread::id, 4> ids;
  parallel_for(4, 4, [&](size_t index, int /*slot*/) {
    everyone.arrive_and_wait();
    ids[index] = std::this_thread::get_id();
  });
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 4);
}

TEST(ThreadPool, AnInnerLoopStaysOnItsThread) {
  parallel_for(4, 4, [](size_t /*index*/, int /*slot*/) {
    const std::thread::id outer = std::this_thread::get_id();
    parallel_for(100, 4, [&](size_t, int) { EXPECT_EQ(std::this_thread::get_id(), outer); });
  });
}

TEST(ThreadPool, PassesOnAnErrorAndStaysUsable) {
  const auto failing = [] {
    parallel_for(1000, 3, [](size_t index, int /*slot*/) {
      if (index == 5) {
        throw Error(ErrorCode::io, "task five");
      }
    });
  };
  EXPECT_THAT(failing, fails_with(ErrorCode::io, "task five"));
  std::atomic<int> runs = 0;
  parallel_for(10, 3, [&](size_t, int) { ++runs; });
  EXPECT_EQ(runs, 10);
}

TEST(ThreadPool, RefusesAnImpossibleCount) {
  EXPECT_THAT([] { set_threads(-1); }, fails_with(ErrorCode::invalid_argument, "not -1"));
}

}  // namespace
}  // namespace calotype::test
