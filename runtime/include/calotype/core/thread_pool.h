#pragma once

#include <cstddef>
#include <cstdint>

#include "calotype/core/api.h"
#include "calotype/core/function_ref.h"

// How many threads Calotype uses, and the loop that spreads work over them.
namespace calotype {

inline constexpr int max_threads = 1024;

/// Below this many bytes read and written, waking a thread costs more than it saves.
inline constexpr int64_t least_parallel_bytes = 1 << 20;

/// Limits the threads that a call may use, the caller's included. 0 restores the default, which is
/// every CPU that the process's affinity and cgroup allow.
CALOTYPE_API void set_threads(int count);
CALOTYPE_API int threads();

/// The same for one of so many training processes on this machine: by default, its share of the
/// CPUs.
CALOTYPE_API int threads_of_rank(int ranks_here);

/// While it lives, it stands in for set_threads() on this thread. 0 changes nothing.
class CALOTYPE_API ThreadLimit {
 public:
  explicit ThreadLimit(int count);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int outer_;
};

/// Calls `task(index, slot)` for each index below `count`, starting them in rising order. `slot`
/// is below `thread_limit`, and no two tasks that run at once have the same.
///
/// The first exception stops further tasks, and is rethrown when the running ones have ended.
/// Inside a task it runs on the caller alone. Threads start on first use, and anew after a fork.
CALOTYPE_API void parallel_for(size_t count, int thread_limit, FunctionRef<void(size_t, int)> task);

/// Whether the caller is a task of a loop that has been spread over threads.
CALOTYPE_API bool inside_parallel_loop();

}  // namespace calotype
