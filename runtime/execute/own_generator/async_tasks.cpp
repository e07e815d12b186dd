#include "runtime/execute/own_generator/async_tasks.h"

#include <atomic>
#include <chrono>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/base/parallel.h"
#include "runtime/compute/dispatch/halide_hooks.h"

namespace calotype {
namespace {

/// The tasks of one fork. A failure anywhere must wake all that wait, also in the forks within.
struct TaskGroup {
  std::atomic<int>& status;
};

std::atomic_ref<uint64_t> count_in(halide_semaphore_t* semaphore) {
  return std::atomic_ref(semaphore->_private[0]);
}

int start_semaphore(halide_semaphore_t* semaphore, int count) {
  count_in(semaphore) = count;
  return count;
}

int release_semaphore(halide_semaphore_t* semaphore, int count) {
  return static_cast<int>(count_in(semaphore) += count);
}

bool try_semaphore(halide_semaphore_t* semaphore, int count) {
  for (uint64_t held = count_in(semaphore);
       std::cmp_greater_equal(static_cast<int64_t>(held), count);) {
    if (count_in(semaphore).compare_exchange_weak(held, held - count)) {
      return true;
    }
  }
  return false;
}

void wait_for(const halide_semaphore_acquire_t& need, const TaskGroup& group) {
  constexpr int most_yields = 2000;
  for (int tries = 0; !try_semaphore(need.semaphore, need.count) && group.status == 0; ++tries) {
    tries < most_yields ? std::this_thread::yield()
                        : std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void run_task(void* context, const halide_parallel_task_t& task, TaskGroup& group) {
  const auto step = [&](size_t k, int /*slot*/) {
    for (const auto& need : std::span(task.semaphores, task.num_semaphores)) {
      wait_for(need, group);
    }
    const int place = task.min + static_cast<int>(k);
    if (const int code = group.status == 0 ? task.fn(context, place, 1, task.closure, &group) : 0) {
      group.status = code;
    }
  };
  try {
    parallel_for(task.extent, task.serial || task.num_semaphores > 0 ? 1 : threads(), step);
  } catch (...) {
    group.status = halide_error_code_generic_error;
  }
}

// NOLINTNEXTLINE(misc-const-correctness): as Halide has it
int run_tasks(void* context, int count, halide_parallel_task_t* tasks, void* parent) noexcept {
  std::atomic<int> own = 0;
  TaskGroup group{parent == nullptr ? own : static_cast<TaskGroup*>(parent)->status};
  const int limit = inside_parallel_loop() ? 1 : threads();
  {
    std::vector<std::jthread> others;
    try {
      for (int k = 1; k < count; ++k) {
        others.emplace_back([&, k] {
          const ThreadLimit as_the_caller(limit);
          run_task(context, tasks[k], group);
        });
      }
      run_task(context, tasks[0], group);
    } catch (const std::exception&) {
      group.status = halide_error_code_out_of_memory;
    }
  }
  return group.status;
}

}  // namespace

void install_parallel_runtime(decltype(&halide_set_custom_parallel_runtime) install) {
  install(
      detail::run_on_pool,
      [](void* context, halide_task_t task, int index, uint8_t* closure) {
        return task(context, index, closure);
      },
      [](void* context, halide_loop_task_t task, int first, int count, uint8_t* closure,
         void* parent) { return task(context, first, count, closure, parent); },
      run_tasks, start_semaphore, try_semaphore, release_semaphore);
}

}  // namespace calotype
