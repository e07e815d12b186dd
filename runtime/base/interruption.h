#pragma once

#include <atomic>
#include <functional>

#include "runtime/base/stopwatch.h"

// Lets long work deep in the library notice that its caller wants it stopped.
namespace calotype {

/// While it lives, this thread heeds it, and so do the threads of its parallel loops.
class Interruption {
 public:
  /// `flag` may be null. `poll`, if given, is asked some twenty times a second, on this thread.
  explicit Interruption(const std::atomic<bool>* flag, std::function<bool()> poll = {});
  /// For a thread that works for another. `lender` may be null.
  explicit Interruption(Interruption* lender);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  /// This thread's innermost, or null.
  static Interruption* current();

  /// Call it on the thread that made this.
  bool is_requested() noexcept { return is_requested(true); }

 private:
  bool is_requested(bool may_poll) noexcept;

  const std::atomic<bool>* flag_ = nullptr;
  std::function<bool()> poll_;
  Stopwatch since_poll_;
  std::atomic<bool> poll_said_so_ = false;
  Interruption* lender_ = nullptr;
  Interruption* outer_;
};

bool is_interrupted() noexcept;

/// Throws ErrorCode::interrupted.
void stop_if_interrupted();

}  // namespace calotype
