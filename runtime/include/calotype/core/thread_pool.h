#pragma once

#include <cstdint>

#include "calotype/core/api.h"

// How many threads Calotype uses.
namespace calotype {

inline constexpr int max_threads = 1024;

/// Below this many bytes read and written, waking a thread costs more than it saves.
inline constexpr int64_t least_parallel_bytes = 1 << 20;

/// Limits the threads that a call may use, the caller's included. 0 restores the default, which is
/// every CPU that the process's affinity and cgroup allow.
CALOTYPE_API void set_threads(int count);
CALOTYPE_API int threads();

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

}  // namespace calotype
