#pragma once

#include <cstdint>
#include <functional>
#include <memory>

// Makes numbered tasks on many threads, ahead of their use, and gives the results in order. prep,
// load, apply, the Loader and a dataset's batches all work through it.
namespace calotype {

/// What becomes of the tasks once they are made. Each step may be left out.
struct Sink {
  /// In order, and one call at a time. It is where a row gets its number.
  std::function<void(size_t first, size_t end)> order = {};
  /// After that, on any thread.
  std::function<void(size_t task, int slot)> write = {};
  /// Last, in order, and one call at a time.
  std::function<void(size_t task)> report = {};
  /// order() waits for so many tasks, unless no more can be made meanwhile.
  size_t group = 1;
};

/// How far the threads may run ahead of the oldest task that is still held. One task more than
/// there are threads may always be held.
struct Lead {
  int64_t bytes = INT64_MAX;
  size_t tasks = SIZE_MAX;
};

/// Either run() it, or start() it and take() the results. One thread calls the methods.
///
/// After a failure no task starts, but the earlier ones are finished. So the earliest failure is
/// the one that is thrown, whatever the threads do.
class Engine {
 public:
  /// `index` counts from 0 in each add(). No two calls that run at once have the same `slot`, which
  /// is below the number of threads. Returns the bytes that the result holds.
  using Make = std::function<int64_t(size_t index, int slot)>;

  explicit Engine(int threads, const Lead& lead = {});
  /// Interrupts the tasks in hand. After start(), it waits for them for at most a second.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// Queues so many tasks. After start(), `make` must own whatever it uses.
  void add(size_t count, Make make);

  /// Takes all the tasks through the sink, on the pool's threads.
  void run(Sink sink = {});

  /// Starts threads of its own, since the pool's work only while their caller waits.
  void start();
  /// Lets those end once they have nothing to do.
  void wind_down();
  /// False in a forked child, which has none of them.
  [[nodiscard]] bool is_usable() const;
  /// Says whether the next `count` tasks are made. It throws if one of them has failed.
  bool wait(size_t count, double seconds);
  /// Waits for them, heeding an interruption, and then lets go of them.
  void take(size_t count);

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace calotype
