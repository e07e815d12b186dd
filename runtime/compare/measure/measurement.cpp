#include "runtime/compare/measure/measurement.h"

#include <algorithm>

#include "runtime/base/interruption.h"

namespace calotype::measure {
namespace {

/// Returns whether the timings settled.
bool time_the_right_ones(std::span<Checked> all, const Method& method) {
  std::vector<Trial> trials;
  std::vector<Timing*> timings;
  const auto add = [&](Timing& timing, const Trial& trial, const Device& starts_on) {
    trials.push_back(trial);
    if (method.flush) {
      trials.back().before = [&method, starts_on] { method.flush(starts_on); };
    }
    timings.push_back(&timing);
  };
  for (Checked& each : all) {
    Result& result = each.result;
    if (result.verified && result.gpu) {
      add(result.gpu->upload, each.upload, {});
      add(result.gpu->kernel, each.kernel, result.candidate.device);
      add(result.gpu->download, each.download, result.candidate.device);
    }
    if (result.verified) {
      add(result.total, each.total, {});
    }
  }
  if (trials.empty()) {
    return false;
  }
  const Sampled sampled = sample(trials, method.seconds, method.now);
  for (size_t k = 0; k < trials.size(); ++k) {
    *timings[k] = sampled.timings[k];
  }
  return sampled.settled;
}

}  // namespace

const Result* Measurement::find(std::string_view label) const {
  const auto found = std::ranges::find_if(
      results, [&](const Result& result) { return result.candidate.label == label; });
  return found == results.end() ? nullptr : &*found;
}

bool Measurement::all_verified() const {
  return std::ranges::all_of(results, &Result::verified);
}

Measurement measure(const Workload& workload, std::span<const Candidate> candidates,
                    const Method& method) {
  Measurement measurement{workload.subject};
  std::vector<Checked> all;
  for (const Candidate& candidate : candidates) {
    stop_if_interrupted();
    if (Checked checked = workload.check(candidate); checked.refusal.empty()) {
      all.push_back(std::move(checked));
    } else {
      measurement.unavailable.push_back({candidate, checked.refusal});
    }
  }
  for (bool is_done = !method.is_timed; !is_done;) {
    try {
      measurement.settled = time_the_right_ones(all, method);
      is_done = true;
    } catch (const CandidateFailed& failure) {
      for (Checked& each : all) {
        if (each.result.candidate.label == failure.label) {
          each.result = {.candidate = each.result.candidate, .error = failure.what()};
        }
      }
    }
  }
  for (Checked& each : all) {
    measurement.results.push_back(std::move(each.result));
  }
  return measurement;
}

}  // namespace calotype::measure
