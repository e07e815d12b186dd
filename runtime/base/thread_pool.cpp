#include "calotype/core/thread_pool.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "calotype/core/error.h"
#include "runtime/base/interruption.h"
#include "runtime/base/machine.h"
#include "runtime/base/parallel.h"
#include "runtime/base/stopwatch.h"

namespace calotype {
namespace {

thread_local bool in_loop = false;
thread_local int own_limit = 0;
std::atomic<int> chosen_threads = 0;
/// 0 until it is needed.
std::atomic<int> default_threads = 0;

struct Loop {
  FunctionRef<void(size_t, int)> task;
  size_t count;
  int slots;
  int slots_taken = 1;
  std::atomic<size_t> next = 0;
  std::atomic<int> helpers_running = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure = nullptr;
  Interruption* interruption = Interruption::current();

  void work(int slot) noexcept {
    in_loop = true;
    try {
      // A task that was claimed always runs: a later one may be waiting for it.
      for (size_t index = 0; !failed && (index = next++) < count;) {
        task(index, slot);
      }
    } catch (...) {
      if (!failed.exchange(true)) {
        failure = std::current_exception();
      }
    }
    in_loop = false;
  }
};

/// Waking a thread takes as long as a small kernel, so a thread polls briefly before it sleeps.
template <typename Condition>
void poll_briefly(Condition is_met) {
  constexpr double polling_seconds = 50e-6;
  for (const Stopwatch watch; !is_met() && watch.seconds() < polling_seconds;) {
    std::this_thread::yield();
  }
}

class Pool {
 public:
  void run(Loop& loop) {
    {
      const std::scoped_lock lock(mutex_);
      grow(loop.slots - 1);
      open_loops_.push_back(&loop);
      has_loops_ = true;
    }
    for (int helper = 1; helper < loop.slots; ++helper) {
      loop_opened_.notify_one();
    }
    loop.work(0);

    const auto helpers_left = [&] { return loop.helpers_running == 0; };
    poll_briefly(helpers_left);
    std::unique_lock lock(mutex_);
    close(loop);
    while (!helper_left_.wait_for(lock, std::chrono::milliseconds(50), helpers_left)) {
      // Only this thread can poll for the helpers.
      lock.unlock();
      is_interrupted();
      lock.lock();
    }
  }

 private:
  void grow(int wanted) {
    for (; workers_ < wanted; ++workers_) {
      try {
        std::thread([this] { serve(); }).detach();
      } catch (const std::system_error&) {
        return;  // The threads that exist do the work.
      }
    }
  }

  void close(Loop& loop) {
    std::erase(open_loops_, &loop);
    has_loops_ = !open_loops_.empty();
  }

  [[noreturn]] void serve() {
    const auto has_loops = [this] { return has_loops_.load(); };
    while (true) {
      poll_briefly(has_loops);
      std::unique_lock lock(mutex_);
      loop_opened_.wait(lock, has_loops);
      Loop& loop = *open_loops_.front();
      const int slot = loop.slots_taken++;
      if (loop.slots_taken == loop.slots) {
        close(loop);
      }
      ++loop.helpers_running;
      lock.unlock();
      {
        const Interruption borrowed(loop.interruption);
        loop.work(slot);
      }
      lock.lock();
      close(loop);
      --loop.helpers_running;
      helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable loop_opened_;
  std::condition_variable helper_left_;
  std::vector<Loop*> open_loops_;
  std::atomic<bool> has_loops_ = false;
  int workers_ = 0;
};

/// Never destroyed, as its threads never end. A forked child has none of them, and may have
/// inherited a locked mutex, so it abandons the pool.
std::atomic<Pool*> current_pool = nullptr;
[[maybe_unused]] const int fork_hook =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

Pool& pool() {
  Pool* existing = current_pool;
  if (existing != nullptr) {
    return *existing;
  }
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

void check_thread_count(int count) {
  if (count < 0 || count > max_threads) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the thread count must be 0 to {}, not {}", max_threads, count));
  }
}

}  // namespace

void set_threads(int count) {
  check_thread_count(count);
  chosen_threads = count;
  default_threads = 0;
}

ThreadLimit::ThreadLimit(int count) : outer_(own_limit) {
  check_thread_count(count);
  own_limit = count > 0 ? count : outer_;
}

ThreadLimit::~ThreadLimit() {
  own_limit = outer_;
}

int threads() {
  return threads_of_rank(1);
}

int threads_of_rank(int ranks_here) {
  if (const int chosen = own_limit > 0 ? own_limit : chosen_threads.load(); chosen > 0) {
    return chosen;
  }
  int usable = default_threads;
  if (usable == 0) {
    default_threads = usable = std::min(usable_cpus(), max_threads);
  }
  if (ranks_here <= 1) {
    return usable;
  }
  // If the launcher has bound each rank to some of its CPUs, they are shared out already.
  static const int of_launcher = usable_cpus(getppid());
  return std::clamp(std::max(of_launcher, usable) / ranks_here, 1, usable);
}

bool inside_parallel_loop() {
  return in_loop;
}

void parallel_for(size_t count, int thread_limit, FunctionRef<void(size_t, int)> task) {
  if (in_loop || count <= 1 || thread_limit <= 1) {
    for (size_t index = 0; index < count; ++index) {
      task(index, 0);
    }
    return;
  }
  Loop loop{task, count, static_cast<int>(std::min<size_t>(count, thread_limit))};
  pool().run(loop);
  if (loop.failure) {
    std::rethrow_exception(loop.failure);
  }
}

}  // namespace calotype
