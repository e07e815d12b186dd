#include "runtime/engine/engine.h"

#include <latch>
#include <numeric>

#include "calotype/core/thread_pool.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

using testing::ThrowsMessage;

void raise_to(std::atomic<size_t>& most, size_t value) {
  for (size_t seen = most; seen < value && !most.compare_exchange_weak(seen, value);) {
  }
}

TEST(Engine, EachTaskPassesTheSinksStepsInTheirOrder) {
  for (const int threads : {1, 2, 7}) {
    const ThreadLimit limit(threads);
    constexpr size_t count = 500;
    std::vector<int> steps(count);
    std::vector<size_t> ordered;
    std::vector<size_t> reported;
    Engine engine(threads, {.tasks = 9});
    engine.add(count, [&](size_t task, int slot) {
      EXPECT_LT(slot, threads);
      EXPECT_EQ(steps[task]++, 0);
      return 1;
    });
    const auto order = [&](size_t first, size_t end) {
      for (size_t task = first; task < end; ++task) {
        EXPECT_EQ(steps[task]++, 1);
        ordered.push_back(task);
      }
    };
    const auto report = [&](size_t task) {
      EXPECT_EQ(steps[task]++, 3);
      reported.push_back(task);
    };
    // The group is larger than the lead, and must not wait for ever.
    engine.run({order, [&](size_t task, int) { EXPECT_EQ(steps[task]++, 2); }, report, 16});
    std::vector<size_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(ordered, all);
    EXPECT_EQ(reported, all);
  }
}

TEST(Engine, ThrowsTheEarliestFailureOnceTheTasksBeforeItAreReported) {
  const ThreadLimit limit(2);
  std::latch later_one_fails(1);
  size_t reported = 0;
  Engine engine(2);
  engine.add(100, [&](size_t task, int /*slot*/) {
    if (task == 10) {
      later_one_fails.wait();
    } else if (task == 11) {
      later_one_fails.count_down();
    }
    if (task >= 10) {
      throw std::runtime_error("task " + std::to_string(task));
    }
    return 0;
  });
  EXPECT_THAT([&] { engine.run({.report = [&](size_t) { ++reported; }}); },
              ThrowsMessage<std::runtime_error>("task 10"));
  EXPECT_EQ(reported, 10);
}

// So prep goes on decoding while it waits for a GPU.
TEST(Engine, MakesLaterTasksWhileTheSinkIsBusy) {
  const ThreadLimit limit(2);
  std::latch later_one_is_made(1);
  size_t ordered = 0;
  Engine engine(2);
  engine.add(8, [&](size_t task, int /*slot*/) {
    later_one_is_made.count_down(task == 7 ? 1 : 0);
    return 0;
  });
  const auto order = [&](size_t /*first*/, size_t end) {
    later_one_is_made.wait();
    ordered = end;
  };
  engine.run({.order = order});
  EXPECT_EQ(ordered, 8);
}

TEST(Engine, ItsOwnThreadsKeepWithinTheLead) {
  std::atomic<size_t> furthest = 0;
  Engine engine(2, {.bytes = 1000});
  engine.add(200, [&](size_t task, int /*slot*/) {
    raise_to(furthest, task);
    return 100;
  });
  engine.start();
  for (size_t taken = 0; taken < 190; ++taken) {
    // Ten tasks fill the lead, and each thread may have begun one more.
    ASSERT_TRUE(engine.wait(10, 600));
    EXPECT_LT(furthest, taken + 12);
    engine.take(1);
  }
}

TEST(Engine, GivesTheTasksBeforeAFailureAndThenThrowsEachTime) {
  Engine engine(3);
  engine.add(5, [](size_t, int) { return 0; });
  engine.add(5, [](size_t, int) -> int64_t { throw std::runtime_error("no"); });
  engine.start();
  engine.take(5);
  EXPECT_THROW(engine.take(1), std::runtime_error);
  EXPECT_THROW(engine.take(1), std::runtime_error);
}

}  // namespace
}  // namespace calotype::test
