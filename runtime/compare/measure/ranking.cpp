#include "runtime/compare/measure/ranking.h"

#include <algorithm>

namespace calotype::measure {
namespace {

/// The fastest first.
std::vector<const Result*> ranked(const Measurement& measurement, Data data) {
  std::vector<const Result*> results;
  for (const Result& result : measurement.results) {
    if (result.is_ranked()) {
      results.push_back(&result);
    }
  }
  std::ranges::sort(results, {}, [&](const Result* result) {
    return std::pair(time_of(*result, data).median, result);
  });
  return results;
}

}  // namespace

const Timing& time_of(const Result& result, Data data) {
  return data == Data::device && result.gpu ? result.gpu->kernel : result.total;
}

std::vector<const Result*> leaders(const Measurement& measurement, Data data) {
  std::vector<const Result*> results = ranked(measurement, data);
  if (!results.empty()) {
    const Timing& fastest = time_of(*results.front(), data);
    std::erase_if(results,
                  [&](const Result* result) { return !is_tie(fastest, time_of(*result, data)); });
  }
  return results;
}

const Result* fastest_on_cpu(const Measurement& measurement) {
  const std::vector<const Result*> results = ranked(measurement, Data::host);
  const auto found =
      std::ranges::find_if(results, [](const Result* result) { return !result->gpu; });
  return found == results.end() ? nullptr : *found;
}

bool is_noisy(const Measurement& measurement) {
  return std::ranges::any_of(leaders(measurement), [](const Result* result) {
    return result->total.spread() > 0.15 || result->total.uncertainty() > 0.05;
  });
}

bool Champion::is_beaten_in(const Measurement& measurement) const {
  return !contenders_.empty() &&
         std::ranges::none_of(leaders(measurement, data_), [&](const Result* result) {
           return std::ranges::count(contenders_, result->candidate) > 0;
         });
}

bool Champion::update(const Measurement& measurement) {
  const std::vector<const Result*> best = leaders(measurement, data_);
  if (best.empty()) {
    return false;
  }
  std::erase_if(contenders_, [&](const Candidate& candidate) {
    return std::ranges::count(best, candidate, &Result::candidate) == 0;
  });
  if (!contenders_.empty()) {
    return false;
  }
  const auto demands = [](const Result* result) { return result->candidate.demand; };
  for (const Result* result : best) {
    if (demands(result) == demands(std::ranges::min(best, {}, demands))) {
      contenders_.push_back(result->candidate);
    }
  }
  return true;
}

std::vector<WinningRange> winning_ranges(std::span<const Measurement> sweep, Data data) {
  std::vector<WinningRange> result;
  Champion champion(data);
  for (const Measurement& measurement : sweep) {
    if (champion.update(measurement)) {
      result.push_back({measurement.subject.elements, {}});
    }
    if (!result.empty()) {
      result.back().candidate = champion.candidate();
    }
  }
  return result;
}

std::vector<std::span<const Measurement>> sweeps_in(std::span<const Measurement> measurements) {
  std::vector<std::span<const Measurement>> sweeps;
  while (!measurements.empty()) {
    const auto end = std::ranges::find_if(measurements, [&](const Measurement& each) {
      return each.subject.series != measurements[0].subject.series;
    });
    sweeps.emplace_back(measurements.begin(), end);
    measurements = measurements.subspan(sweeps.back().size());
  }
  return sweeps;
}

}  // namespace calotype::measure
