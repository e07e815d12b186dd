#pragma once

#include <chrono>
#include <utility>

namespace calotype {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return Seconds(Clock::now() - start_).count(); }

  /// The seconds so far; starts again.
  double lap() {
    const Clock::time_point before = std::exchange(start_, Clock::now());
    return Seconds(start_ - before).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  Clock::time_point start_ = Clock::now();
};

}  // namespace calotype
