#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

// Limits the memory that parallel work takes.
namespace calotype {

/// Bytes that threads share, so that large images take turns. A request for more than the whole
/// budget is granted when nothing else is held.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t bytes) : total_(bytes) {}

  /// Waits until the bytes are free, and holds them for its lifetime.
  class Share {
   public:
    Share(MemoryBudget& budget, size_t bytes);
    ~Share();
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

   private:
    MemoryBudget& budget_;
    size_t bytes_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  size_t total_;
  size_t held_ = 0;
};

}  // namespace calotype
