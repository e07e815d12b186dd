#include "runtime/compare/kernels/tune.h"

#include <fmt/core.h>

#include <set>

#include "calotype/core/thread_pool.h"
#include "runtime/base/files/atomic_file.h"
#include "runtime/base/machine.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/compare/kernels/tuning.h"
#include "runtime/compare/measure/ranking.h"
#include "runtime/kernels/resize/prepared.h"

namespace calotype::measure {
namespace {

constexpr int64_t first_elements = 1 << 10;
/// About how many sizes a series has, for sharing out its time.
constexpr int usual_sizes = 15;
/// A check of a larger one would take longer than its timing.
constexpr int64_t most_verified_bytes = 1 << 21;
/// The caches hold a whole series' data up to here, so the next size may have another winner.
constexpr int64_t least_last_bytes = 1 << 23;

/// The cases of one kernel, type and method.
struct Series {
  Kernel kernel;
  DType dtype = DType::u8;
  Filter filter = Filter::linear;
  bool rows = false;
  bool halves = false;

  [[nodiscard]] Case at(int64_t elements) const {
    constexpr int64_t matrix_bytes = 1 << 26;
    Case what = case_with(kernel, elements);
    what.dtype = dtype;
    what.filter = filter;
    what.rows = rows;
    if (kernel == Kernel::gather) {
      const int64_t row_bytes = rows ? 256 : 1 << 14;
      what.source = {row_bytes / size_of(dtype), matrix_bytes / row_bytes};
    }
    if (rows) {
      what.output = {what.source.width, elements / what.source.width};
    }
    if (halves) {
      what.source.height = 2 * what.output.height;
    }
    return what;
  }
};

std::vector<Series> all_series() {
  std::vector<Series> all;
  for (size_t k = 0; k < dtype_count; ++k) {
    const auto dtype = static_cast<DType>(k);
    for (const Kernel kernel : all_kernels()) {
      if (is_elementwise(kernel) && !variants_of(name(kernel), name(dtype), {}).empty()) {
        all.push_back({kernel, dtype});
      }
    }
    if (!variants_of("gather", name(dtype), "elements").empty()) {
      all.push_back({Kernel::gather, dtype});
      all.push_back({.kernel = Kernel::gather, .dtype = dtype, .rows = true});
    }
  }
  // The first filter of each method stands for it.
  std::set<const Variant*> groups;
  for (const DType dtype : {DType::u8, DType::u16, DType::f32}) {
    for (size_t k = 0; k < 2 * filter_names.size(); ++k) {
      const Series series{Kernel::resize, dtype, static_cast<Filter>(k / 2), false, k % 2 == 1};
      const detail::ResizeShape shape(512, series.halves ? 512 : 384, 256, 256);
      const detail::ResizeSpec spec = detail::spec_for(shape, series.filter, dtype, 1);
      if (groups.insert(detail::PreparedResize::of(spec).variants().data()).second) {
        all.push_back(series);
      }
    }
  }
  return all;
}

/// The first that is usable and no CPU.
std::optional<TunedGpu> find_gpu() {
  for (const ScheduleKind kind : {ScheduleKind::cuda, ScheduleKind::opencl}) {
    const Stopwatch watch;
    const Device device = device_for(kind);
    if (!unavailable_reason(device).empty() || detail::gpu_of(device).info().is_cpu) {
      continue;
    }
    const KernelWorkload workload = WorkloadMaker().make(case_with(Kernel::square, first_elements));
    try {
      workload.run(workload.out, workload.inputs, {kind});
    } catch (const Error& error) {
      if (gpu_gave_way(error, {kind})) {
        continue;
      }
      throw;
    }
    const detail::GpuInfo& info = detail::gpu_of(device).info();
    return TunedGpu{device.kind, printable(info.name), static_cast<int64_t>(info.memory_bytes),
                    watch.seconds()};
  }
  if (gpu() > 0) {
    throw Error(ErrorCode::unavailable, fmt::format("there is no usable GPU number {}", gpu()));
  }
  return std::nullopt;
}

/// What `auto` may pick.
std::vector<Schedule> candidates(const std::optional<TunedGpu>& gpu) {
  std::vector<Schedule> schedules = {{ScheduleKind::scalar, Isa::baseline}};
  for (int isa = 0; isa <= static_cast<int>(widest_isa()); ++isa) {
    schedules.push_back({ScheduleKind::simd, static_cast<Isa>(isa)});
    if (threads() > 1) {
      schedules.push_back({ScheduleKind::parallel, static_cast<Isa>(isa)});
    }
  }
  if (gpu) {
    schedules.push_back({schedule_for(gpu->kind)});
  }
  return schedules;
}

void check_all_right(const KernelMeasurement& measurement) {
  for (const Result& result : measurement.results) {
    if (!result.verified) {
      throw Error(ErrorCode::internal,
                  fmt::format("{} gave a wrong result on {}, so no profile was stored",
                              name(schedule_of(result)), title_of(measurement.what)));
    }
  }
}

/// Once it has lost by far, `scalar` would only take most of the time.
void drop_scalar(std::vector<Schedule>& schedules, const KernelMeasurement& last) {
  const Result* scalar = last.of({ScheduleKind::scalar, Isa::baseline});
  const Result* simd = last.of({ScheduleKind::simd, widest_isa()});
  if (scalar != nullptr && scalar->total.median > 2 * simd->total.median) {
    std::erase(schedules, schedule_of(*scalar));
  }
}

std::vector<KernelMeasurement> measure_series(const Series& series, std::vector<Schedule> schedules,
                                              double seconds) {
  const int64_t last_bytes = std::min({4 * cache_bytes(), usable_memory() / 8, int64_t{1} << 28});
  const Stopwatch watch;
  std::vector<KernelMeasurement> sweep;
  WorkloadMaker maker;
  for (int64_t elements = first_elements;; elements *= 2) {
    const double before = watch.seconds();
    const KernelWorkload workload = maker.make(series.at(elements));
    // Half the time is kept for the largest sizes, whose least rounds take longer than a share.
    const Method method{.seconds = seconds / 2 / usual_sizes};
    const Outputs outputs =
        workload.what.traffic() <= most_verified_bytes ? Outputs::checked : Outputs::trusted;
    const KernelMeasurement& last =
        sweep.emplace_back(measure(workload, schedules, method, outputs));
    check_all_right(last);
    drop_scalar(schedules, last);
    const bool next_overruns = watch.seconds() + 2 * (watch.seconds() - before) > seconds;
    if (last.work.bytes >= last_bytes || (last.work.bytes >= least_last_bytes && next_overruns)) {
      return sweep;
    }
  }
}

void confirm_series(Profile& profile, std::span<const KernelMeasurement> sweep, double seconds) {
  std::vector<TunedSize>& sizes = profile.sizes(sweep.back().work.group);
  WorkloadMaker maker;
  for (size_t k = 0; k < sweep.size(); ++k) {
    confirm(sizes[k], sweep[k].work, threads() > 1, [&](std::span<const Schedule> schedules) {
      return measure(maker.make(sweep[k].what), schedules, {.seconds = seconds / usual_sizes},
                     Outputs::trusted);
    });
  }
}

}  // namespace

Tuned tune(double seconds, const Progress& progress) {
  const Stopwatch watch;
  const std::filesystem::path folder = profile_folder();
  if (folder.empty()) {
    throw Error(ErrorCode::not_found,
                "there is nowhere to store a profile: set HOME or XDG_CACHE_HOME to a whole path");
  }
  Tuned tuned;
  Profile& profile = tuned.profile;
  profile.key = current_profile_key();
  tuned.path = folder / profile_file_name(profile.key);
  make_folders(folder);
  AtomicFile file(tuned.path);

  profile.gpu = find_gpu();
  const std::vector<Series> all = all_series();
  // The time for step k, of those that are to end by `end`.
  const auto start_step = [&](size_t pass, size_t k, double end) {
    if (progress) {
      progress(pass * all.size() + k, 2 * all.size(), "steps");
    }
    return (end - watch.seconds()) / static_cast<double>(all.size() - k);
  };
  std::vector<std::vector<KernelMeasurement>> sweeps;
  std::vector<KernelMeasurement> measurements;
  for (size_t k = 0; k < all.size(); ++k) {
    std::vector<KernelMeasurement>& sweep = sweeps.emplace_back(
        measure_series(all[k], candidates(profile.gpu), start_step(0, k, 0.7 * seconds)));
    const Variants group = sweep.back().work.group;
    // The smallest pictures may go by another method.
    std::erase_if(sweep, [&](const KernelMeasurement& each) {
      return each.work.group.data() != group.data();
    });
    profile.sizes(group) = tuned_sizes(sweep);
    measurements.insert(measurements.end(), sweep.begin(), sweep.end());
  }
  for (size_t k = 0; k < all.size(); ++k) {
    confirm_series(profile, sweeps[k], start_step(1, k, seconds));
  }
  if (profile.gpu && !fit_copies(*profile.gpu, measurements)) {
    profile.gpu.reset();
  }
  tuned.noisy = 4 * std::ranges::count_if(measurements, is_noisy) > std::ssize(measurements);
  file.write_at(0, bytes_of(profile_to_text(profile)));
  file.commit();
  activate(profile);
  return tuned;
}

}  // namespace calotype::measure
