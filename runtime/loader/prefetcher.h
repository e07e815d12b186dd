#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/loader/sample_maker.h"

// The threads that make a loader's samples ahead of their use. They are not the pool's, because the
// pool's threads only work while their caller waits.
namespace calotype {

/// Samples that go into one tensor: a batch, or with `one_by_one` a single sample.
struct Stack {
  struct Member {
    SampleId id;
    /// A view of `images`, or of memory of its own if it has another shape.
    Tensor image = {};
    std::exception_ptr failure = nullptr;
    StageTimes times = {};
    Tensor mask = {};

    [[nodiscard]] bool was_made() const { return !failure && image.dim() == 3; }
  };

  std::vector<Member> members;
  /// It has the shape of whichever member was ready first.
  Tensor images = {};
  size_t started = 0;
  size_t finished = 0;
};

/// Works through a queue of stacks, a sample at a time. One thread calls the methods.
class Prefetcher {
 public:
  Prefetcher(std::shared_ptr<LoaderSetup> setup, int threads);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  /// Waits only for the samples in hand.
  ~Prefetcher();

  /// Starts the threads that are not running.
  void start();
  /// Lets each thread end when the queue has no work left.
  void wind_down();

  void add(Stack stack);
  /// Says whether the first stack is finished.
  bool wait(double seconds);
  /// The first stack, which must be finished.
  Stack take();

 private:
  struct Hand {
    Hand(LoaderSetup& setup, MemoryBudget& budget) : maker(setup, budget) {}

    SampleMaker maker;
    std::thread thread;
    bool is_running = false;
  };

  [[nodiscard]] bool has_work() const;
  void work(Hand& hand);
  void make(Stack& stack, Stack::Member& member, SampleMaker& maker);

  std::shared_ptr<LoaderSetup> setup_;
  MemoryBudget budget_{decoding_budget};
  std::deque<Hand> hands_;
  std::mutex mutex_;
  std::condition_variable work_added_;
  std::condition_variable stack_finished_;
  std::deque<Stack> queue_;
  /// The place in the queue of the first stack that has a member left to start.
  size_t open_ = 0;
  /// Of the stacks in the queue.
  int64_t bytes_ = 0;
  bool is_winding_down_ = false;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace calotype
