#include "runtime/compare/comparison.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/base/machine.h"
#include "runtime/base/text.h"
#include "runtime/compare/measure/memory.h"
#include "runtime/compare/measure/ranking.h"
#include "runtime/compute/gpu/gpu.h"

namespace calotype::measure {

const MachineGpu* Machine::find_gpu(const Device& device) const {
  const auto found = std::ranges::find(gpus, device, &MachineGpu::device);
  return found == gpus.end() ? nullptr : &*found;
}

std::string Comparison::complaint() const {
  std::string words;
  for (const Measurement& measurement : measurements) {
    for (const Result& result : measurement.results) {
      if (!result.verified && !result.race.empty() && result.difference.empty()) {
        return fmt::format("{} may race: {}", printable(result.candidate.label),
                           printable(result.race));
      }
      if (!result.verified && result.error.empty()) {
        return "a schedule's output differs from the reference's; the results mark it";
      }
      if (!result.verified && words.empty()) {
        words = fmt::format("{} did not build or run: {}", printable(result.candidate.label),
                            printable_lines(result.error));
      }
    }
  }
  return words;
}

Machine describe_machine(std::span<const Candidate> candidates) {
  Machine machine{current_profile_key(), cpu_name(), 0, active_profile() != nullptr};
  for (const Candidate& candidate : candidates) {
    if (!candidate.device.is_cpu() && machine.find_gpu(candidate.device) == nullptr) {
      const detail::GpuInfo& info = detail::gpu_of(candidate.device).info();
      machine.gpus.push_back({candidate.device, info.name, info.is_cpu});
    }
  }
  return machine;
}

Method method_for(Comparison& comparison) {
  if (!comparison.cold) {
    return {.is_timed = comparison.is_timed};
  }
  std::vector<std::pair<Device, CacheFlusher>> flushers = {{Device(), CacheFlusher(Device())}};
  for (const MachineGpu& gpu : comparison.machine.gpus) {
    flushers.emplace_back(gpu.device, CacheFlusher(gpu.is_cpu ? Device() : gpu.device));
  }
  return {.flush = [flushers, &total = comparison.flushed_bytes](const Device& device) {
    for (const auto& [flushed, flush] : flushers) {
      if (flushed == device) {
        total += flush();
      }
    }
  }};
}

double seconds_for(const Request& request, size_t cases) {
  constexpr double seconds_per_case = 2.5;
  constexpr double most_seconds = 60;
  return request.seconds > 0
             ? request.seconds
             : std::min(seconds_per_case * static_cast<double>(cases), most_seconds);
}

void measure_cases(Comparison& comparison, size_t cases, double seconds, const Progress& progress,
                   const std::function<Measurement(size_t, const Method&)>& measure_case) {
  const double end = steady_seconds() + seconds;
  const double share = seconds / static_cast<double>(cases);
  std::vector<Measurement>& done = comparison.measurements;
  Method method = method_for(comparison);
  Champion champion;
  for (size_t k = 0; k < cases; ++k) {
    progress(k, cases, "cases");
    method.seconds = std::min(share, (end - steady_seconds()) / static_cast<double>(cases - k));
    Measurement measurement = measure_case(k, method);
    if (k == 0 || !comparison.is_sweep ||
        done.back().subject.series != measurement.subject.series) {
      champion = Champion();
    }
    // Among hundreds of sizes, some meet a burst of noise. A new winner must win twice.
    if (champion.is_beaten_in(measurement) && measurement.all_verified()) {
      method.seconds *= 2;
      measurement = measure_case(k, method);
    }
    champion.update(measurement);
    done.push_back(std::move(measurement));
  }
  progress(cases, cases, "cases");
}

void set_threads_of(Subject& subject, const Request& request, int threads) {
  subject.threads = threads;
  if (request.thread_counts.size() > 1) {
    const std::string words = ", " + counted(threads, "thread");
    subject.series += words;
    subject.title += words;
    subject.shape["threads"] = threads;
  }
}

}  // namespace calotype::measure
