#include "runtime/compare/changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/text.h"

namespace calotype::measure {
namespace {

/// Two runs of one build differ by this much, however many samples they take.
constexpr double least_noise = 0.025;
constexpr double float_tolerance = 1e-4;

/// By two standard errors.
bool is_surely_slower(const Result& result, const Earlier& earlier, double limit) {
  const double noise = 2 * std::hypot(result.total.uncertainty(), earlier.total.uncertainty());
  const double ratio = 1 + result.change();
  return ratio > (1 + limit / 100) * (1 + noise) && ratio > 1 + least_noise;
}

/// The results of one candidate that have an earlier time, from the least change to the most.
std::vector<const Result*> by_change(std::span<const Measurement> rounds,
                                     const std::string& label) {
  std::vector<const Result*> results;
  for (const Measurement& round : rounds) {
    if (const Result* result = round.find(label); result != nullptr && result->earlier) {
      results.push_back(result);
    }
  }
  std::ranges::sort(results, {}, &Result::change);
  return results;
}

bool numbers_differ(const Json& earlier, const Json& now, double tolerance) {
  if (!earlier.is_array() || earlier.size() != now.size()) {
    return true;
  }
  double largest = 0;
  double apart = 0;
  for (size_t k = 0; k < now.size(); ++k) {
    const double old = earlier[k].is_number() ? earlier[k].get<double>() : HUGE_VAL;
    largest = std::max(largest, std::abs(now[k].get<double>()));
    apart = std::max(apart, std::abs(now[k].get<double>() - old));
  }
  return apart > tolerance * largest;
}

}  // namespace

Measurement paired(Measurement measurement) {
  const auto old_of = [&](const Candidate& candidate) {
    const Result* old = measurement.find(candidate.old_label);
    return old != nullptr && old->verified ? old : nullptr;
  };
  for (Result& result : measurement.results) {
    if (const Result* old = old_of(result.candidate); old != nullptr && result.verified) {
      result.earlier = {old->total, old->difference,
                        old->coverage.value_or(Coverage()).checked_sizes};
    }
  }
  for (Unavailable& each : measurement.unavailable) {
    each.ran_earlier = old_of(each.candidate) != nullptr;
  }
  std::erase_if(measurement.results,
                [](const Result& each) { return each.candidate.is_old && each.verified; });
  return measurement;
}

bool is_undecided(std::span<const Measurement> rounds, double limit) {
  return std::ranges::any_of(rounds[0].results, [&](const Result& first) {
    const std::vector<const Result*> results = by_change(rounds, first.candidate.label);
    const auto slow = std::ranges::count_if(results, [&](const Result* each) {
      return is_surely_slower(*each, each->earlier.value(), limit);
    });
    const auto quick = std::ranges::count_if(
        results, [&](const Result* each) { return 100 * each->change() < limit / 2; });
    const auto count = std::ssize(results);
    return count > 0 && 2 * quick <= count && (count < 3 || slow < count);
  });
}

Measurement middle_of(std::span<const Measurement> rounds) {
  Measurement middle = rounds.back();
  for (Result& result : middle.results) {
    const std::vector<const Result*> results = by_change(rounds, result.candidate.label);
    if (result.verified && !results.empty()) {
      // The times of two rounds cannot share a table, so only the change is carried over.
      const Result& median = *results[(results.size() - 1) / 2];
      const double scale = result.total.median / median.total.median;
      const auto scaled = [scale](const Timing& timing) {
        return Timing{scale * timing.median, scale * timing.low, scale * timing.high,
                      timing.samples};
      };
      result.total = scaled(median.total);
      result.earlier = median.earlier;
      if (result.earlier) {
        result.earlier->total = scaled(result.earlier->total);
      }
    }
  }
  return middle;
}

std::string first_change(const Json& earlier, const Json& now, std::optional<double> tolerance) {
  for (const auto& [name, print] : now.items()) {
    if (earlier.is_object() && earlier.contains(name) &&
        (print.is_array()
             ? numbers_differ(earlier[name], print, tolerance.value_or(float_tolerance))
             : earlier[name] != print)) {
      return name;
    }
  }
  return "";
}

std::vector<std::string> lost_sizes(const Result& result) {
  if (!result.earlier || !result.coverage) {
    return {};
  }
  std::vector<std::string> lost = result.earlier->sizes;
  std::erase_if(lost, [&](const std::string& size) {
    return std::ranges::count(result.coverage->refused_sizes, size) == 0;
  });
  return lost;
}

bool has_earlier_times(const Comparison& comparison) {
  return std::ranges::any_of(comparison.measurements, [](const Measurement& measurement) {
    return std::ranges::any_of(measurement.results,
                               [](const Result& result) { return result.earlier.has_value(); });
  });
}

std::vector<std::string> regressions(const Comparison& comparison, double limit) {
  std::vector<std::string> lines;
  for (const Measurement& measurement : comparison.measurements) {
    const auto add = [&](const Candidate& candidate, const std::string& words) {
      lines.push_back(printable(
          fmt::format("{} on {}: {}", candidate.label, measurement.subject.title, words)));
    };
    for (const Result& result : measurement.results) {
      if (result.earlier && !result.earlier->difference.empty()) {
        add(result.candidate, "its outputs have changed: " + result.earlier->difference);
      }
      if (result.earlier && is_surely_slower(result, *result.earlier, limit)) {
        add(result.candidate,
            fmt::format("{:.0f}% slower, and the limit is {:g}%", 100 * result.change(), limit));
      }
    }
    for (const Unavailable& each : measurement.unavailable) {
      if (each.ran_earlier) {
        add(each.candidate, "it no longer takes this size");
      }
    }
  }
  if (lines.empty() && !has_earlier_times(comparison)) {
    lines.emplace_back("no schedule has an earlier time, so no slowdown could be ruled out");
  }
  return lines;
}

}  // namespace calotype::measure
