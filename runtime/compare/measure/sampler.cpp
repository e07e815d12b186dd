#include "runtime/compare/measure/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "runtime/base/interruption.h"
#include "runtime/base/stopwatch.h"

namespace calotype::measure {
namespace {

/// A sample repeats a short call for this long, which hides the clock's own cost.
constexpr double batch_seconds = 300e-6;
constexpr double most_calls = 100'000;
/// A longer call hardly feels what the trial before it left in the caches.
constexpr double long_call_seconds = 5e-3;

constexpr double settled_uncertainty = 0.005;
/// Fewer samples may agree by luck.
constexpr int least_settled_rounds = 15;
constexpr int most_rounds = 2000;

class Runner {
 public:
  Runner(const Trial& trial, const Clock& now) : trial_(trial), now_(now) {}

  double seconds_per_call() {
    const int calls =
        trial_.before ? 1
                      : static_cast<int>(std::min(std::ceil(batch_seconds / fastest_), most_calls));
    if (trial_.before) {
      trial_.before();
    }
    // They move the data to the cores that this trial uses, and wake its threads.
    const int warm_ups = !trial_.before && fastest_ < long_call_seconds ? (calls + 1) / 2 : 0;
    const double seconds = std::max(time_calls(warm_ups, calls) / calls, 1e-10);
    fastest_ = std::min(fastest_, seconds);
    return seconds;
  }

 private:
  [[nodiscard]] double time_calls(int warm_ups, int calls) const {
    if (trial_.time_calls) {
      return trial_.time_calls(warm_ups, calls);
    }
    repeat(warm_ups);
    const double start = now_();
    repeat(calls);
    return now_() - start;
  }

  void repeat(int calls) const {
    for (int call = 0; call < calls; ++call) {
      trial_.run();
    }
  }

  const Trial& trial_;
  const Clock& now_;
  double fastest_ = long_call_seconds;
};

}  // namespace

double steady_seconds() {
  static const Stopwatch since_first_call;
  return since_first_call.seconds();
}

Sampled sample(std::span<const Trial> trials, double seconds, const Clock& now) {
  const double start = now();
  std::vector<Runner> runners;
  for (const Trial& trial : trials) {
    stop_if_interrupted();
    // The first call warms up, and says how many make a batch.
    runners.emplace_back(trial, now).seconds_per_call();
  }
  std::vector<Sample> samples;
  std::vector<size_t> order(trials.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand shuffler;  // NOLINT(bugprone-random-generator-seed): any order will do

  Sampled result;
  int next_look = least_settled_rounds;
  for (int round = 1;; ++round) {
    std::ranges::shuffle(order, shuffler);
    for (const size_t k : order) {
      stop_if_interrupted();
      samples.push_back({k, runners[k].seconds_per_call()});
    }
    const double elapsed = now() - start;
    const bool is_last = (round >= least_rounds && elapsed >= seconds) || round == most_rounds;
    // Noise comes in bursts, so a quiet start proves little.
    if (is_last || (round >= next_look && elapsed >= seconds / 3)) {
      next_look = round + round / 4;
      result.timings = summarise_interleaved(samples, trials.size());
      result.settled = round >= least_settled_rounds &&
                       std::ranges::all_of(result.timings, [](const Timing& timing) {
                         return timing.uncertainty() <= settled_uncertainty;
                       });
    }
    if (is_last || result.settled) {
      return result;
    }
  }
}

}  // namespace calotype::measure
