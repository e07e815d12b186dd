#include "runtime/compare/measure/search.h"

#include <algorithm>

namespace calotype::measure {
namespace {

/// Noise does not make a winner look this much slower twice.
constexpr double clear_loss = 1.5;
/// New candidates come in at least about so many heats. Each builds on the one before.
constexpr double heats = 12;
/// Of the whole time, for timing one heat.
constexpr double heat_share = 0.01;
constexpr double least_heat_seconds = 0.3;

class Race {
 public:
  Race(const Workload& workload, const SearchSpace& space, const Method& method)
      : workload_(workload), space_(space), method_(method) {}

  Searched run(std::span<const Candidate> known) {
    const double end = method_.now() + method_.seconds;
    std::vector<Candidate> leaders = heat({known.begin(), known.end()});
    // The best of them sets the pace.
    leaders.resize(std::min<size_t>(leaders.size(), 1));
    const auto is_known = [&](const Candidate& each) {
      return std::ranges::count(known, each) > 0;
    };
    double left = method_.seconds;
    while (left > 0) {
      const auto proposals = space_.propose(std::min(method_.seconds / heats, left), left, leaders);
      if (!proposals) {
        break;
      }
      for (const Candidate& candidate : *proposals) {
        if (qualifies(candidate)) {
          leaders.push_back(candidate);
        }
      }
      leaders = heat(leaders);
      for (; leaders.size() > most_finalists; leaders.pop_back()) {
        space_.release(leaders.back());
      }
      left = end - method_.now();
    }
    searched_.leaders = leaders;
    std::erase_if(leaders, is_known);
    std::erase_if(searched_.failures, [&](const Result& each) { return is_known(each.candidate); });
    searched_.finalists = std::move(leaders);
    return searched_;
  }

 private:
  /// Returns the right ones, the fastest first.
  std::vector<Candidate> heat(const std::vector<Candidate>& field) {
    Method quick = method_;
    quick.seconds = std::max(heat_share * method_.seconds, least_heat_seconds);
    std::vector<Result> results = measure(workload_, field, quick).results;
    std::ranges::sort(results, {}, [](const Result& each) { return each.total.median; });
    std::vector<Candidate> ranked;
    for (const Result& result : results) {
      if (!result.verified) {
        searched_.failures.push_back(result);
        continue;
      }
      best_seconds_ = ranked.empty() ? result.total.median : best_seconds_;
      ranked.push_back(result.candidate);
    }
    return ranked;
  }

  [[nodiscard]] double one_call(const Trial& trial) const {
    if (trial.time_calls) {
      // A short call is hardly its usual self until its threads are awake.
      return trial.time_calls(best_seconds_ < 5e-3 ? 2 : 0, 1);
    }
    const double start = method_.now();
    trial.run();
    return method_.now() - start;
  }

  bool qualifies(const Candidate& candidate) {
    ++searched_.tried;
    Checked checked = workload_.check(candidate);
    const auto is_slow = [&] { return one_call(checked.total) > clear_loss * best_seconds_; };
    try {
      if (checked.refusal.empty() && checked.result.verified &&
          (best_seconds_ == 0 || !is_slow() || !is_slow())) {
        return true;
      }
    } catch (const CandidateFailed& failure) {
      checked.result = {.candidate = candidate, .error = failure.what()};
    }
    if (!checked.refusal.empty()) {
      ++searched_.refusers;
    } else if (checked.result.verified) {
      ++searched_.clear_losers;
    } else {
      searched_.failures.push_back(checked.result);
    }
    space_.release(candidate);
    return false;
  }

  const Workload& workload_;
  const SearchSpace& space_;
  const Method& method_;
  Searched searched_;
  double best_seconds_ = 0;
};

}  // namespace

Searched search(const Workload& workload, std::span<const Candidate> known,
                const SearchSpace& space, const Method& method) {
  return Race(workload, space, method).run(known);
}

}  // namespace calotype::measure
