#include "runtime/engine/engine.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "calotype/core/error.h"
#include "runtime/base/interruption.h"
#include "runtime/base/parallel.h"

namespace calotype {

/// A task passes the counters from `made_` to `oldest_`. All is guarded by `mutex_`, which
/// no step holds while it runs.
class Engine::State {
 public:
  State(int threads, const Lead& lead) : workers_(threads), lead_(lead) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    for (Worker& worker : workers_) {
      worker.join();
    }
  }

  /// False if a thread does not end, as in a stalled read.
  bool stop() {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    has_work_.notify_all();
    return has_work_.wait_for(lock, std::chrono::seconds(1), [this] {
      return std::ranges::none_of(workers_, &Worker::is_running);
    });
  }

  void add(size_t count, Make make) {
    const std::scoped_lock lock(mutex_);
    if (count > 0) {
      jobs_.push_back({count, std::make_shared<const Make>(std::move(make))});
      has_work_.notify_one();
    }
  }

  void run(Sink sink) {
    sink_ = std::move(sink);
    const int threads = static_cast<int>(workers_.size());
    parallel_for(threads, threads, [this](size_t /*index*/, int slot) { work(slot); });
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

  void start() {
    const std::scoped_lock lock(mutex_);
    process_ = getpid();
    is_winding_down_ = false;
    for (Worker& worker : workers_) {
      try {
        if (!worker.is_running) {
          worker.join();
          worker.thread = std::thread([this, slot = static_cast<int>(&worker - workers_.data())] {
            const ThreadLimit alone(1);
            const Interruption interruption(&is_stopping_);
            work(slot);
          });
          worker.is_running = true;
        }
      } catch (const std::system_error& error) {
        // The threads that exist do the work.
        if (std::ranges::none_of(workers_, &Worker::is_running)) {
          throw system_failure("cannot start a thread", error.code().value());
        }
      }
    }
  }

  void wind_down() {
    const std::scoped_lock lock(mutex_);
    is_winding_down_ = true;
    has_work_.notify_all();
  }

  [[nodiscard]] bool is_usable() const { return !is_started() || process_ == getpid(); }

  bool wait(size_t count, double seconds) {
    std::unique_lock lock(mutex_);
    awaited_ = oldest_ + count;
    const bool is_over = is_made_.wait_for(lock, std::chrono::duration<double>(seconds),
                                           [this] { return is_wait_over(); });
    if (is_over && made_ < awaited_) {
      std::rethrow_exception(failure_);
    }
    return is_over;
  }

  void take(size_t count) {
    const std::scoped_lock lock(mutex_);
    forget_before(oldest_ + count);
    wake_for_work();
  }

 private:
  struct Worker {
    std::thread thread;
    bool is_running = false;

    void join() { thread.joinable() ? thread.join() : void(); }
  };

  struct Job {
    size_t count;
    std::shared_ptr<const Make> make;
    size_t started = 0;
  };

  struct Task {
    int64_t bytes = 0;
    bool is_made = false;
    bool is_written = false;
  };

  enum class Step : uint8_t { none, make, order, write, report };
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] bool is_started() const { return process_ != 0; }
  [[nodiscard]] bool is_wait_over() const { return made_ >= std::min(awaited_, failed_); }
  Task& task_at(size_t number) { return tasks_[number - oldest_]; }

  [[nodiscard]] bool can_make() const {
    return !failure_ && !jobs_.empty() &&
           (tasks_.size() <= workers_.size() ||
            (bytes_ < lead_.bytes && tasks_.size() < lead_.tasks));
  }

  /// The later steps come first, since they free memory while it is still in the cache.
  [[nodiscard]] Step next_step() const {
    if (sink_.report && !is_reporting_ && oldest_ < std::min(written_, failed_)) {
      return Step::report;
    }
    if (sink_.write && writing_ < std::min(ordered_, failed_)) {
      return Step::write;
    }
    const size_t end = std::min(made_, failed_);
    if (sink_.order && !is_ordering_ && ordered_ < end &&
        (end - ordered_ >= sink_.group || (busy_ == 0 && !can_make()))) {
      return Step::order;
    }
    return can_make() ? Step::make : Step::none;
  }

  /// For a thread that has nothing to do.
  [[nodiscard]] bool may_end() const {
    if (is_started()) {
      return is_winding_down_;
    }
    return (jobs_.empty() || failure_) && (busy_ == 0 || (!sink_.order && !sink_.write));
  }

  void work(int slot) {
    Lock lock(mutex_);
    while (!is_stopping_) {
      if (const Step step = next_step(); step != Step::none) {
        take_step(step, slot, lock);
        advance();
      } else if (may_end()) {
        break;
      } else {
        has_work_.wait(lock);
      }
    }
    workers_[slot].is_running = false;
    has_work_.notify_all();
  }

  void take_step(Step step, int slot, Lock& lock) {
    if (step == Step::make) {
      make_next(slot, lock);
    } else if (step == Step::order) {
      const size_t first = ordered_;
      const size_t end = first + std::min(std::min(made_, failed_) - first, sink_.group);
      is_ordering_ = true;
      ordered_ = unlocked(lock, first, [&] { sink_.order(first, end); }) ? end : first;
      is_ordering_ = false;
    } else if (step == Step::write) {
      const size_t task = writing_++;
      const bool is_written = unlocked(lock, task, [&] { sink_.write(task, slot); });
      task_at(task).is_written = is_written;
    } else {
      const size_t task = oldest_;
      is_reporting_ = true;
      forget_before(unlocked(lock, task, [&] { sink_.report(task); }) ? task + 1 : task);
      is_reporting_ = false;
    }
  }

  void make_next(int slot, Lock& lock) {
    Job& job = jobs_.front();
    std::shared_ptr<const Make> make = job.make;
    const size_t index = job.started++;
    if (job.started == job.count) {
      jobs_.pop_front();
    }
    const size_t task = oldest_ + tasks_.size();
    tasks_.emplace_back();
    int64_t bytes = 0;
    const bool is_made = unlocked(lock, task, [&] {
      bytes = (*std::exchange(make, nullptr))(index, slot);
      // Not before: a later task may be waiting for this one's turn at a stream.
      stop_if_interrupted();
    });
    task_at(task) = {bytes, is_made};
    bytes_ += bytes;
  }

  /// Runs a step of a task, and says whether it went well.
  bool unlocked(Lock& lock, size_t task, FunctionRef<void()> step) {
    ++busy_;
    wake_for_work();
    lock.unlock();
    std::exception_ptr failure;
    try {
      step();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --busy_;
    if (failure && task < failed_) {
      failed_ = task;
      failure_ = failure;
    }
    return !failure;
  }

  /// Moves the counters past the finished steps, and past those that the sink leaves out.
  void advance() {
    while (made_ < oldest_ + tasks_.size() && task_at(made_).is_made) {
      ++made_;
    }
    ordered_ = sink_.order ? ordered_ : made_;
    while (written_ < ordered_ && (!sink_.write || task_at(written_).is_written)) {
      ++written_;
    }
    if (!is_started() && !sink_.report) {
      forget_before(written_);
    }
    if (is_wait_over()) {
      is_made_.notify_one();
    }
  }

  void forget_before(size_t end) {
    for (; oldest_ < end; ++oldest_) {
      bytes_ -= tasks_.front().bytes;
      tasks_.pop_front();
    }
  }

  /// The thread that wakes does the same, so as many wake as there are steps to take.
  void wake_for_work() {
    if (next_step() != Step::none) {
      has_work_.notify_one();
    }
  }

  std::vector<Worker> workers_;
  Lead lead_;
  Sink sink_;
  /// Of the threads of its own.
  pid_t process_ = 0;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_made_;
  std::deque<Job> jobs_;
  /// Those that have started and are still held, from `oldest_` on.
  std::deque<Task> tasks_;
  int64_t bytes_ = 0;
  /// All the tasks before each have come that far.
  size_t made_ = 0;
  size_t ordered_ = 0;
  size_t writing_ = 0;
  size_t written_ = 0;
  size_t oldest_ = 0;
  size_t awaited_ = 0;
  size_t failed_ = SIZE_MAX;
  std::exception_ptr failure_;
  /// The steps that are running.
  int busy_ = 0;
  bool is_ordering_ = false;
  bool is_reporting_ = false;
  bool is_winding_down_ = false;
  std::atomic<bool> is_stopping_ = false;
};

Engine::Engine(int threads, const Lead& lead) : state_(std::make_unique<State>(threads, lead)) {}

Engine::~Engine() {
  if (!is_usable() || !state_->stop()) {
    // Its threads cannot be joined. In a fork, one of them may also have held its lock.
    [[maybe_unused]] const State* abandoned = state_.release();
  }
}

void Engine::add(size_t count, Make make) {
  state_->add(count, std::move(make));
}

void Engine::run(Sink sink) {
  state_->run(std::move(sink));
}

void Engine::start() {
  state_->start();
}

void Engine::wind_down() {
  state_->wind_down();
}

bool Engine::is_usable() const {
  return state_->is_usable();
}

bool Engine::wait(size_t count, double seconds) {
  return state_->wait(count, seconds);
}

void Engine::take(size_t count) {
  while (!wait(count, 0.05)) {
    stop_if_interrupted();
  }
  state_->take(count);
}

}  // namespace calotype
