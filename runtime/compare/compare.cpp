#include "runtime/compare/compare.h"

#include "runtime/compare/ranking.h"
#include "runtime/core/machine.h"
#include "runtime/measure/memory.h"

namespace calotype::measure {
namespace {

constexpr double seconds_per_case = 2.5;
constexpr double most_seconds = 60;

Machine describe_machine(const Candidates& candidates) {
  Machine machine{current_profile_key(), cpu_name(), measure_bandwidth(),
                  active_profile() != nullptr};
  for (const Schedule& schedule : candidates.schedules) {
    if (const Device device = device_for(schedule.kind); !device.is_cpu()) {
      const detail::GpuInfo& info = detail::gpu_of(device).info();
      machine.gpus.push_back({device, info.name, info.is_cpu});
    }
  }
  return machine;
}

std::function<void(const Device&)> flusher_for(Comparison& comparison) {
  std::vector<std::pair<Device, CacheFlusher>> flushers = {{Device(), CacheFlusher(Device())}};
  for (const MachineGpu& gpu : comparison.machine.gpus) {
    flushers.emplace_back(gpu.device, CacheFlusher(gpu.is_cpu ? Device() : gpu.device));
  }
  return [flushers, &total = comparison.flushed_bytes](const Device& device) {
    for (const auto& [flushed, flush] : flushers) {
      if (flushed == device) {
        total += flush();
      }
    }
  };
}

void put_pictures_in(std::vector<Case>& cases, const Tensors& pictures) {
  int64_t bytes = 0;
  for (const Tensor& picture : pictures) {
    bytes += picture.nbytes();
  }
  for (Case& what : cases) {
    what.source = {bytes, 1};
    what.pictures = std::ssize(pictures);
  }
}

/// A schedule that was asked for by name may fail on some sizes, but not on all.
void check_each_ran(const Candidates& asked, const std::vector<Measurement>& measurements) {
  for (const Unavailable& failed : measurements.front().unavailable) {
    if (std::ranges::count(asked.schedules, failed.schedule) > 0 &&
        std::ranges::none_of(measurements, [&](const Measurement& each) {
          return each.find(failed.schedule) != nullptr;
        })) {
      throw Error(ErrorCode::unavailable, failed.reason);
    }
  }
}

}  // namespace

const MachineGpu* Machine::gpu_for(const Schedule& schedule) const {
  const auto found = std::ranges::find(gpus, device_for(schedule.kind), &MachineGpu::device);
  return found == gpus.end() ? nullptr : &*found;
}

bool Comparison::all_verified() const {
  return std::ranges::all_of(measurements, [](const Measurement& measurement) {
    return std::ranges::all_of(measurement.results, &Result::verified);
  });
}

Comparison compare(const Request& request, const Progress& progress) {
  std::vector<Case> cases = plan_cases(request);
  const Candidates candidates = candidates_for(cases, request.schedules);
  Comparison comparison{
      .cold = request.cold, .is_sweep = request.is_sweep, .unavailable = candidates.unavailable};
  std::optional<Photos>& photos = comparison.photos;
  if (!request.images.empty()) {
    put_pictures_in(cases, photos.emplace(load_photos(request.images)).pictures);
  }
  const int64_t memory = usable_memory();
  for (const Case& what : cases) {
    check_fits(what, candidates, memory);
  }

  const double seconds =
      request.seconds > 0
          ? request.seconds
          : std::min(seconds_per_case * static_cast<double>(cases.size()), most_seconds);
  const auto report = [&] {
    if (progress) {
      progress(comparison.measurements.size(), cases.size());
    }
  };
  report();
  comparison.machine = describe_machine(candidates);
  const double end = steady_seconds() + seconds;
  const double share = seconds / static_cast<double>(cases.size());
  if (photos) {
    time_decoding(*photos, share / 2);
  }
  Method method{.flush = request.cold ? flusher_for(comparison) : nullptr};
  WorkloadMaker maker;
  Champion champion;
  for (size_t k = 0; k < cases.size(); ++k) {
    const Workload workload =
        photos ? workload_on_pictures(cases[k], photos->pictures) : maker.make(cases[k]);
    method.seconds =
        std::min(share, (end - steady_seconds()) / static_cast<double>(cases.size() - k));
    Measurement measurement = measure(workload, candidates.schedules, method);
    if (k == 0 || !request.is_sweep || !in_one_sweep(cases[k - 1], cases[k])) {
      champion = Champion();
    }
    // Among hundreds of sizes, some meet a burst of noise. A new winner must win twice.
    if (champion.is_beaten_in(measurement) &&
        std::ranges::all_of(measurement.results, &Result::verified)) {
      method.seconds *= 2;
      measurement = measure(workload, candidates.schedules, method);
    }
    champion.update(measurement);
    comparison.measurements.push_back(std::move(measurement));
    report();
  }
  if (!request.schedules.empty()) {
    check_each_ran(candidates, comparison.measurements);
  }
  // A busy moment at the start would distort every share of it.
  if (seconds >= seconds_per_case) {
    comparison.machine.bandwidth = std::max(comparison.machine.bandwidth, measure_bandwidth());
  }
  return comparison;
}

}  // namespace calotype::measure
