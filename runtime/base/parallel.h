#pragma once

#include <cstddef>

#include "calotype/core/thread_pool.h"
#include "runtime/base/function_ref.h"

// The loop that spreads work over the pool's threads.
namespace calotype {

/// threads() for one of so many training processes on this machine: by default, its share of the
/// CPUs.
int threads_of_rank(int ranks_here);

/// Calls `task(index, slot)` for each index below `count`, starting them in rising order. `slot`
/// is below `thread_limit`, and no two tasks that run at once have the same.
///
/// The first exception stops further tasks, and is rethrown when the running ones have ended.
/// Inside a task it runs on the caller alone. Threads start on first use, and anew after a fork.
void parallel_for(size_t count, int thread_limit, FunctionRef<void(size_t, int)> task);

/// Whether the caller is a task of a loop that has been spread over threads.
bool inside_parallel_loop();

}  // namespace calotype
