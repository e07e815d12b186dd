#include "runtime/compare/kernels/tuning.h"

#include <cmath>

namespace calotype::measure {
namespace {

// Costs are logarithms of times, so these are about shares of a time.
constexpr double cost_of_a_change = 0.04;
/// In a tie, other programs keep their cores, and the schedule is the one that was tuned by hand.
constexpr double cost_of_threads = 0.02;
constexpr double cost_of_narrow_vectors = 0.01;

double cost_of(const KernelMeasurement& measurement, const Schedule& schedule) {
  const Result* result = measurement.of(schedule);
  if (result == nullptr || !result->verified) {
    return HUGE_VAL;
  }
  return std::log(result->total.median) +
         (schedule.kind == ScheduleKind::parallel ? cost_of_threads : 0) +
         (schedule.isa == widest_isa() ? 0 : cost_of_narrow_vectors);
}

/// The cheapest sequence of schedules up to `last_kind`, one for each size.
std::vector<Schedule> cheapest_path(std::span<const KernelMeasurement> sweep,
                                    ScheduleKind last_kind) {
  struct Path {
    double cost;
    Schedule end;
    std::vector<Schedule> steps = {};
  };
  std::vector<Path> paths;
  for (const Result& result : sweep.front().results) {
    if (!result.candidate.is_auto && schedule_of(result).kind <= last_kind) {
      paths.push_back({0, schedule_of(result)});
    }
  }
  for (const KernelMeasurement& measurement : sweep) {
    const Path cheapest = std::ranges::min(paths, {}, &Path::cost);
    for (Path& path : paths) {
      if (cheapest.cost + cost_of_a_change < path.cost) {
        path = {cheapest.cost + cost_of_a_change, path.end, cheapest.steps};
      }
      path.cost += cost_of(measurement, path.end);
      path.steps.push_back(path.end);
    }
  }
  return std::ranges::min(paths, {}, &Path::cost).steps;
}

}  // namespace

std::vector<TunedSize> tuned_sizes(std::span<const KernelMeasurement> sweep) {
  const std::vector<Schedule> best = cheapest_path(sweep, ScheduleKind::parallel);
  const std::vector<Schedule> alone = cheapest_path(sweep, ScheduleKind::simd);
  std::vector<TunedSize> sizes;
  for (size_t k = 0; k < sweep.size(); ++k) {
    TunedSize& size = sizes.emplace_back(
        TunedSize{sweep[k].work.bytes, best[k], sweep[k].of(best[k])->total.median, alone[k]});
    for (const Result& result : sweep[k].results) {
      size.gpu_seconds = result.gpu ? result.gpu->kernel.median : size.gpu_seconds;
    }
  }
  return sizes;
}

void confirm(TunedSize& size, const Work& work, bool may_spread,
             const std::function<KernelMeasurement(std::span<const Schedule>)>& measure_again) {
  const auto by_rule = [&](bool spreads) {
    return Schedule{pick_automatically(work, {.may_spread = spreads}).schedule.kind, widest_isa()};
  };
  const std::array duels = {std::pair(&size.best, by_rule(may_spread)),
                            std::pair(&size.alone, by_rule(false))};
  std::vector<Schedule> schedules;
  for (const auto& [picked, usual] : duels) {
    for (const Schedule& each : {*picked, usual}) {
      if (*picked != usual && std::ranges::count(schedules, each) == 0) {
        schedules.push_back(each);
      }
    }
  }
  if (schedules.empty()) {
    return;
  }
  const KernelMeasurement again = measure_again(schedules);
  for (const auto& [picked, usual] : duels) {
    if (cost_of(again, *picked) + cost_of_a_change > cost_of(again, usual)) {
      *picked = usual;
    }
  }
  if (const Result* best = again.of(size.best)) {
    size.seconds = std::min(size.seconds, best->total.median);
  }
}

bool fit_copies(TunedGpu& gpu, std::span<const KernelMeasurement> measurements) {
  struct Trip {
    double bytes;
    double seconds;
  };
  std::vector<Trip> trips;
  for (const KernelMeasurement& measurement : measurements) {
    for (const Result& result : measurement.results) {
      if (result.gpu) {
        trips.push_back({static_cast<double>(measurement.work.copied_bytes),
                         std::max(result.total.median - result.gpu->kernel.median, 1e-9)});
      }
    }
  }
  if (trips.empty()) {
    return false;
  }
  // The smallest fifth shows the fixed cost, and the largest the rate.
  std::ranges::sort(trips, {}, &Trip::bytes);
  std::vector<double> delays;
  std::vector<double> rates;
  for (size_t k = 0; k <= trips.size() / 5; ++k) {
    const Trip& large = trips[trips.size() - 1 - k];
    delays.push_back(trips[k].seconds);
    rates.push_back(large.bytes / large.seconds);
  }
  gpu.trip_seconds = summarise(delays).median;
  gpu.bytes_per_second = summarise(rates).median;
  return true;
}

}  // namespace calotype::measure
