#pragma once

#include <HalideRuntime.h>

// Runs the tasks of a schedule with async(). They wait for each other, so each gets a thread, which
// ends with the call. Halide's own pool would outlive the call, and would hang a forked child.
namespace calotype {

/// `install` is halide_set_custom_parallel_runtime() of the pipeline's own runtime.
void install_parallel_runtime(decltype(&halide_set_custom_parallel_runtime) install);

}  // namespace calotype
