#include "runtime/compare/kernels/compare_kernels.h"

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "runtime/base/machine.h"
#include "runtime/base/option_error.h"
#include "runtime/compare/kernels/listings.h"
#include "runtime/compare/kernels/selection.h"
#include "runtime/compare/measure/memory.h"

namespace calotype::measure {
namespace {

Photos put_photos_in(std::vector<Case>& cases, const std::filesystem::path& folder) {
  const int64_t channels = cases[0].channels;
  if (std::ranges::count(cases, channels, &Case::channels) != std::ssize(cases)) {
    throw OptionError("<images> takes sizes in gray or in colour, not both");
  }
  Photos photos = load_photos(folder, channels > 1 ? Color::rgb : Color::gray);
  int64_t bytes = 0;
  for (Tensor& picture : photos.pictures) {
    if (picture.size(2) < channels) {
      picture = picture.expand({picture.size(0), picture.size(1), channels}).contiguous();
    }
    bytes += picture.nbytes();
  }
  for (Case& what : cases) {
    what.source = {bytes, 1};
    what.pictures = std::ssize(photos.pictures);
  }
  return photos;
}

/// A schedule that was asked for by name may fail on some sizes, but not on all.
void check_each_ran(const std::vector<Measurement>& measurements) {
  for (const Unavailable& failed : measurements.front().unavailable) {
    if (std::ranges::none_of(measurements, [&](const Measurement& each) {
          return each.find(failed.candidate.label) != nullptr;
        })) {
      throw Error(ErrorCode::unavailable, failed.reason);
    }
  }
}

}  // namespace

Comparison compare_kernels(const Request& request, const Progress& progress) {
  std::vector<Case> cases = select_cases(request);
  const Schedules planned = schedules_for(cases, request.schedules);
  Comparison comparison{.cold = request.cold,
                        .is_sweep = request.is_sweep,
                        .base = name(Schedule{ScheduleKind::scalar, Isa::baseline}),
                        .unavailable = planned.unavailable};
  std::optional<Photos>& photos = comparison.photos;
  if (!request.images.empty()) {
    photos = put_photos_in(cases, request.images);
  }
  const int64_t memory = usable_memory();
  for (const Case& what : cases) {
    check_fits(what, planned.schedules, memory);
  }

  const size_t count = cases.size() * request.thread_counts.size();
  const double seconds = seconds_for(request, count);
  progress(0, count, "cases");
  std::vector<Candidate> candidates(planned.schedules.size());
  std::ranges::transform(planned.schedules, candidates.begin(), candidate_for);
  comparison.machine = describe_machine(candidates);
  comparison.machine.bandwidth = measure_bandwidth();
  if (photos) {
    time_decoding(*photos, seconds / static_cast<double>(2 * count));
  }
  WorkloadMaker maker;
  std::map<std::string, std::set<const Variant*>> variants_of_series;
  measure_cases(comparison, count, seconds, progress, [&](size_t k, const Method& method) {
    const Case& what = cases[k % cases.size()];
    const int thread_count = request.thread_counts[k / cases.size()];
    const KernelWorkload workload =
        photos ? workload_on_pictures(what, photos->pictures) : maker.make(what);
    const ThreadLimit limit(thread_count);
    KernelMeasurement measurement = measure(workload, planned.schedules, method);
    set_threads_of(measurement.subject, request, thread_count);
    variants_of_series[measurement.subject.series].merge(measurement.variants);
    return static_cast<Measurement&&>(measurement);
  });
  if (!request.schedules.empty()) {
    check_each_ran(comparison.measurements);
  }
  for (const auto& [series, used] : variants_of_series) {
    comparison.listings[series] = listings_of(used);
  }
  // A busy moment at the start would distort every share of it.
  if (seconds >= seconds_for({}, 1)) {
    comparison.machine.bandwidth = std::max(comparison.machine.bandwidth, measure_bandwidth());
  }
  return comparison;
}

}  // namespace calotype::measure
