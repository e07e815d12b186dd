#include "runtime/compute/dispatch/pick.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "calotype/core/warnings.h"
#include "runtime/base/parallel.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

/// A GPU must win by this much, since the times are estimates.
constexpr double gpu_margin = 1.15;

constinit thread_local Pick latest;

bool has_spare_threads() {
  return !inside_parallel_loop() && threads() > 1;
}

ScheduleKind kind_by_rule(const Work& work, bool may_spread) {
  return may_spread && work.bytes >= work.threads_pay_from ? ScheduleKind::parallel
                                                           : ScheduleKind::simd;
}

/// By ratio.
const TunedSize& nearest(const std::vector<TunedSize>& sizes, int64_t bytes) {
  const auto above = std::ranges::lower_bound(sizes, bytes, {}, &TunedSize::bytes);
  if (above == sizes.begin() || above == sizes.end()) {
    return above == sizes.end() ? sizes.back() : sizes.front();
  }
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const auto below = above - 1;
  return real(bytes) * real(bytes) < real(below->bytes) * real(above->bytes) ? *below : *above;
}

void weigh_gpu(Pick& pick, const TunedSize& size, const TunedGpu& gpu, bool started) {
  const double scale = static_cast<double>(pick.work.bytes) / static_cast<double>(size.bytes);
  pick.cpu_seconds = scale * size.seconds;
  // A launch gets no quicker below the size measured.
  pick.gpu_seconds = std::max(scale, 1.0) * size.gpu_seconds + gpu.trip_seconds +
                     static_cast<double>(pick.work.copied_bytes) / gpu.bytes_per_second +
                     (started ? 0 : gpu.start_seconds);
  if (pick.gpu_seconds * gpu_margin < pick.cpu_seconds) {
    pick.schedule = {schedule_for(gpu.kind)};
    pick.reason = Reason::gpu_pays;
  }
}

/// Loads the driver, which is why it is asked only once the GPU has won.
bool is_still_here(const TunedGpu& tuned) {
  const Device device = device_for(schedule_for(tuned.kind));
  if (unavailable_reason(device).empty() &&
      printable(detail::gpu_of(device).info().name) == tuned.name) {
    return true;
  }
  static std::atomic<bool> warned = false;
  if (!detail::lost_by_fork(tuned.kind) && !warned.exchange(true)) {
    warn(fmt::format("ignoring the profile's GPU: {} is not {}; `calotype tune` makes a new one",
                     name(device), printable(tuned.name)));
  }
  return false;
}

/// Fills in a pick that has its work. In place, since a small call would feel each copy.
void decide(Pick& pick, const Circumstances& circumstances) {
  const Work& work = pick.work;
  const Profile* profile = pick.profile = circumstances.profile;
  pick.may_spread = circumstances.may_spread;
  pick.gpu_seconds = 0;
  if (work.data != DeviceKind::cpu) {
    pick.schedule = {schedule_for(work.data)};
    pick.reason = Reason::data_on_gpu;
  } else if (profile == nullptr || work.group.empty() || profile->sizes(work.group).empty()) {
    pick.schedule = {kind_by_rule(work, pick.may_spread)};
    pick.reason = Reason::rule;
  } else {
    const TunedSize& size = nearest(profile->sizes(work.group), work.bytes);
    pick.schedule = pick.may_spread ? size.best : size.alone;
    pick.reason = Reason::measured;
    // Other programs need some of the device's memory too.
    if (profile->gpu && circumstances.may_use_gpu && size.gpu_seconds > 0 &&
        work.copied_bytes > 0 && work.copied_bytes <= profile->gpu->memory_bytes / 2) {
      weigh_gpu(pick, size, *profile->gpu, circumstances.gpu_started);
    }
  }
}

/// Loops call with one shape again and again, and a small call feels even a look in the profile.
bool still_holds(const Pick& pick, const Work& work, const Circumstances& now) {
  return (pick.reason == Reason::rule || pick.reason == Reason::measured) &&
         pick.work.group.data() == work.group.data() && pick.work.bytes == work.bytes &&
         pick.work.copied_bytes == work.copied_bytes && pick.work.data == work.data &&
         pick.profile == now.profile && pick.may_spread == now.may_spread && pick.gpu_seconds == 0;
}

void decide_here(Pick& pick, const Work& work) {
  const Circumstances now{active_profile(), has_spare_threads(), false};
  if (still_holds(pick, work, now)) {
    return;
  }
  pick.work = work;
  if (now.profile == nullptr || !now.profile->gpu || inside_parallel_loop()) {
    decide(pick, now);
    return;
  }
  const TunedGpu& gpu = *now.profile->gpu;
  decide(pick,
         {now.profile, now.may_spread, true, detail::is_started({gpu.kind, calotype::gpu()})});
  if (pick.reason == Reason::gpu_pays && !is_still_here(gpu)) {
    decide(pick, now);
  }
}

}  // namespace

Pick pick_automatically(const Work& work, const Circumstances& circumstances) {
  Pick pick{work};
  decide(pick, circumstances);
  return pick;
}

Schedule pick_by_rule(int64_t bytes, const Schedule& asked) {
  return asked.kind == ScheduleKind::automatic
             ? Schedule{kind_by_rule({.bytes = bytes}, has_spare_threads()), asked.isa}
             : asked;
}

const Pick& pick(const Work& work, const Schedule& asked) {
  Pick& picked = latest;
  if (asked == Schedule()) {
    decide_here(picked, work);
    return picked;
  }
  picked.work = work;
  picked.reason = Reason::asked;
  picked.schedule = asked;
  // The profile knows only the best instruction set, so a pinned one goes by the rule.
  if (asked.kind == ScheduleKind::automatic) {
    picked.reason = Reason::pinned;
    picked.schedule.kind = work.data == DeviceKind::cpu ? kind_by_rule(work, has_spare_threads())
                                                        : schedule_for(work.data);
  }
  return picked;
}

const Pick& last_pick() {
  return latest;
}

bool gpu_gave_way(const Error& error, const Schedule& schedule) {
  const Device device = device_for(schedule.kind);
  return !device.is_cpu() && (error.code() == ErrorCode::too_large ||
                              (error.code() == ErrorCode::device && !detail::is_started(device)));
}

std::string explain(const Pick& pick) {
  if (pick.reason == Reason::asked) {
    return "it was asked for";
  }
  if (pick.reason == Reason::pinned) {
    return "the instruction set was asked for, and the built-in rule chose the rest";
  }
  if (pick.reason == Reason::data_on_gpu) {
    return "the data is on that device";
  }
  const std::string traffic = readable_bytes(pick.work.bytes);
  const std::string_view alone = pick.may_spread ? "" : " with no thread to spare";
  if (pick.reason == Reason::rule) {
    return fmt::format(
        "the built-in rule for {} of traffic{} (threads pay from {}); `calotype tune` would "
        "measure",
        traffic, alone, readable_bytes(pick.work.threads_pay_from));
  }
  std::string words =
      fmt::format("`calotype tune` found it the fastest near {} of traffic{}", traffic, alone);
  if (pick.gpu_seconds > 0) {
    words += fmt::format("; about {} on the CPU, and {} on the GPU with its copies and any start",
                         readable_duration(pick.cpu_seconds), readable_duration(pick.gpu_seconds));
  }
  return words;
}

}  // namespace calotype
