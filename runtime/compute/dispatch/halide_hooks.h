#pragma once

#include <HalideRuntime.h>

#include <array>
#include <atomic>
#include <string_view>

// What a Halide runtime is given, so that it throws no error at the process and starts no pool.
namespace calotype::detail {

/// The user context of a call. Halide hands it to the hooks, on any thread.
struct CallContext {
  std::atomic<bool> has_message = false;
  /// Not cleared, which a small call would feel.
  std::array<char, 512> letters;
  size_t length = 0;

  [[nodiscard]] std::string_view message() const { return {letters.data(), length}; }
};

void keep_first_error(void* user_context, const char* message) noexcept;

int run_on_pool(void* user_context, halide_task_t task, int first, int count,
                uint8_t* closure) noexcept;

}  // namespace calotype::detail
