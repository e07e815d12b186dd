#include "runtime/compare/measure/statistics.h"

#include <algorithm>
#include <cmath>

namespace calotype::measure {

namespace {

std::vector<Timing> summarise_each(const std::vector<Sample>& samples, size_t trials) {
  std::vector<std::vector<double>> by_trial(trials);
  for (const auto [trial, seconds] : samples) {
    by_trial[trial].push_back(seconds);
  }
  std::vector<Timing> timings(trials);
  std::ranges::transform(by_trial, timings.begin(), summarise);
  return timings;
}

/// As a ratio to their trials' medians.
double slowness_around(const std::vector<Sample>& samples, size_t place,
                       const std::vector<Timing>& timings) {
  constexpr size_t reach = 2;
  std::vector<double> ratios;
  for (size_t k = place - std::min(place, reach); k <= place + reach && k < samples.size(); ++k) {
    if (samples[k].trial != samples[place].trial) {
      ratios.push_back(samples[k].seconds / timings[samples[k].trial].median);
    }
  }
  return ratios.empty() ? 1 : summarise(ratios).median;
}

double total_spread(const std::vector<Timing>& timings) {
  double total = 0;
  for (const Timing& timing : timings) {
    total += timing.spread();
  }
  return total;
}

}  // namespace

double Timing::uncertainty() const {
  // For a normal distribution: 1.253 deviations, where the spread is 0.674 of one.
  return 1.86 * spread() / std::sqrt(samples);
}

Timing summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto quantile = [&](double share) {
    const double place = share * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<size_t>(place);
    return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)],
                     place - static_cast<double>(below));
  };
  return {quantile(0.5), quantile(0.25), quantile(0.75), static_cast<int>(samples.size())};
}

std::vector<Timing> summarise_interleaved(const std::vector<Sample>& samples, size_t trials) {
  const std::vector<Timing> raw = summarise_each(samples, trials);
  std::vector<Timing> steadied = raw;
  // A median may lie in a slow spell for one trial and not for another; each pass halves that.
  for (int pass = 0; pass < 4; ++pass) {
    std::vector<Sample> corrected = samples;
    for (size_t k = 0; k < samples.size(); ++k) {
      corrected[k].seconds /= slowness_around(samples, k, steadied);
    }
    const std::vector<Timing> next = summarise_each(corrected, trials);
    for (size_t k = 0; k < trials; ++k) {
      const double scale = std::sqrt(steadied[k].median / next[k].median);
      steadied[k] = {scale * next[k].median, scale * next[k].low, scale * next[k].high,
                     next[k].samples};
    }
  }
  return total_spread(steadied) < total_spread(raw) ? steadied : raw;
}

bool is_tie(const Timing& a, const Timing& b) {
  constexpr double least_spread = 0.025;
  const auto& [faster, slower] = std::ranges::minmax(a, b, {}, &Timing::median);
  return std::max(faster.high, faster.median * (1 + least_spread)) >=
         std::min(slower.low, slower.median * (1 - least_spread));
}

}  // namespace calotype::measure
