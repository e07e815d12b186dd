#pragma once

#include <chrono>

// Measures elapsed time.
namespace calotype {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return Seconds(Clock::now() - start_).count(); }

  void restart() { start_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  Clock::time_point start_ = Clock::now();
};

}  // namespace calotype
