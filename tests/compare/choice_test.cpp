// From made-up kernels on a fake clock to winners, profiles and picks.

#include "calotype/tensor/factories.h"
#include "runtime/compare/kernels/selection.h"
#include "runtime/compare/kernels/tuning.h"
#include "runtime/compare/measure/ranking.h"
#include "tests/support/support.h"

namespace calotype::measure {
namespace {

using test::fails_with;
using testing::DoubleNear;
using testing::ElementsAre;

constexpr Schedule scalar{ScheduleKind::scalar, Isa::baseline};
constexpr Schedule simd{ScheduleKind::simd, Isa::baseline};
constexpr Schedule parallel{ScheduleKind::parallel, Isa::baseline};
constexpr Schedule cuda{ScheduleKind::cuda};

Variants squares() {
  return variants_of("square", "f32", {});
}

/// Seconds for a schedule and a size. A negative one leaves the last element unwritten.
using Model = std::function<double(const Schedule&, double elements)>;

/// Threads cost 10 µs and halve the rest, so they pay from 20,000 elements.
double usual(const Schedule& schedule, double elements) {
  if (schedule == parallel) {
    return 10e-6 + elements * 0.5e-9;
  }
  return elements * (schedule == scalar ? 8e-9 : 1e-9);
}

KernelMeasurement measured(int64_t elements, const Model& model,
                           const std::vector<Schedule>& schedules = {scalar, simd, parallel}) {
  double now = 0;
  const auto run = [&](const Tensor& out, const Tensors& /*inputs*/, const Schedule& schedule) {
    const double seconds = model(schedule, static_cast<double>(elements));
    now += std::abs(seconds);
    std::fill_n(out.data<uint8_t>(), seconds < 0 ? 1 : 2, 7);
    return pick({squares(), 8 * elements}, schedule).schedule;
  };
  const KernelWorkload workload{case_with(Kernel::square, elements),
                                {},
                                empty({2}, DType::u8),
                                run,
                                [](const Tensor& out, const Tensors& /*inputs*/) { out.fill_(7); }};
  return measure(workload, schedules, {.seconds = 0, .now = [&] { return now; }});
}

std::vector<KernelMeasurement> sweep_of(const Model& model) {
  std::vector<KernelMeasurement> sweep;
  for (int64_t elements = 1 << 10; elements <= 1 << 22; elements *= 2) {
    sweep.push_back(measured(elements, model));
  }
  return sweep;
}

std::vector<WinningRange> winners_of(const std::vector<KernelMeasurement>& sweep) {
  return winning_ranges(std::vector<Measurement>(sweep.begin(), sweep.end()));
}

std::vector<Schedule> leaders_of(const KernelMeasurement& measurement, Data data = Data::host) {
  std::vector<Schedule> schedules;
  for (const Result* result : leaders(measurement, data)) {
    schedules.push_back(schedule_of(*result));
  }
  return schedules;
}

TEST(Ranking, NamesTheWinnerOrThoseThatTie) {
  EXPECT_THAT(leaders_of(measured(1000, usual)), ElementsAre(simd));
  EXPECT_THAT(leaders_of(measured(20'500, usual)), ElementsAre(parallel, simd));
  EXPECT_THAT(leaders_of(measured(99'000, usual)), ElementsAre(parallel));
  EXPECT_THAT(leaders_of(measured(1000, usual, {scalar, {}})), ElementsAre(scalar));
}

TEST(Ranking, AWrongScheduleIsMarkedAndNeverTimed) {
  const KernelMeasurement measurement =
      measured(99'000, [](const Schedule& schedule, double elements) {
        return schedule == parallel ? -1e-9 : usual(schedule, elements);
      });
  EXPECT_FALSE(measurement.of(parallel)->verified);
  EXPECT_EQ(measurement.of(parallel)->total.samples, 0);
  EXPECT_THAT(leaders_of(measurement), ElementsAre(simd));
}

TEST(Ranking, AGpuIsJudgedWithAndWithoutItsCopies) {
  KernelMeasurement measurement = measured(1000, usual);
  measurement.results.push_back(
      {candidate_for(cuda), true, {1, 1, 1, 5}, GpuTimes{.kernel = {1e-7, 1e-7, 1e-7, 5}}});
  EXPECT_THAT(leaders_of(measurement, Data::host), ElementsAre(simd));
  EXPECT_THAT(leaders_of(measurement, Data::device), ElementsAre(cuda));
  EXPECT_EQ(schedule_of(*fastest_on_cpu(measurement)), simd);
}

TEST(Ranking, AWideSpreadAmongTheLeadersIsNoise) {
  KernelMeasurement measurement = measured(1000, usual);
  measurement.results[0].total.high *= 3;
  EXPECT_FALSE(is_noisy(measurement));
  measurement.results[1].total.high *= 3;
  EXPECT_TRUE(is_noisy(measurement));
}

TEST(Sweep, FindsWhereTheWinnerChanges) {
  const std::vector<WinningRange> winners = winners_of(sweep_of(usual));
  ASSERT_EQ(winners.size(), 2);
  EXPECT_EQ(std::pair(winners[0].from, parse_schedule(winners[0].candidate.label)),
            std::pair(int64_t{1024}, simd));
  EXPECT_EQ(std::pair(winners[1].from, parse_schedule(winners[1].candidate.label)),
            std::pair(int64_t{32768}, parallel));
}

TEST(Sweep, TiesChangeNothingAndFewerThreadsGoFirst) {
  const std::vector<WinningRange> winners =
      winners_of(sweep_of([](const Schedule& schedule, double elements) {
        const double wobble = std::ilogb(elements) % 2 == 0 ? 0.98 : 1.02;
        return schedule == parallel ? wobble * usual(simd, elements) : usual(schedule, elements);
      }));
  ASSERT_EQ(winners.size(), 1);
  EXPECT_EQ(parse_schedule(winners[0].candidate.label), simd);
}

TEST(Sweep, OfTwoThatTieAtFirstTheOneThatGoesOnLeadingWasTheWinner) {
  const std::vector<WinningRange> winners =
      winners_of(sweep_of([](const Schedule& schedule, double elements) {
        if (schedule == scalar) {
          return (elements < 5000 ? 0.99 : 2) * usual(simd, elements);
        }
        return usual(schedule, elements);
      }));
  ASSERT_EQ(winners.size(), 2);
  EXPECT_EQ(std::pair(winners[0].from, parse_schedule(winners[0].candidate.label)),
            std::pair(int64_t{1024}, simd));
}

Profile profile_of(const Model& model) {
  Profile profile;
  profile.sizes(squares()) = tuned_sizes(sweep_of(model));
  return profile;
}

TEST(Tuning, AutoIsNearTheBestAtEverySize) {
  const Profile profile = profile_of(usual);
  for (int64_t elements = 1; elements < int64_t{1} << 40; elements += elements / 8 + 1) {
    const auto size = static_cast<double>(elements);
    const Work work{squares(), 8 * elements};
    const Schedule picked = pick_automatically(work, {&profile}).schedule;
    EXPECT_LE(usual(picked, size), 1.1 * std::min(usual(simd, size), usual(parallel, size)))
        << elements;
    EXPECT_EQ(pick_automatically(work, {.profile = &profile, .may_spread = false}).schedule, simd);
  }
}

TEST(Tuning, OneUnluckySizeLeavesNoMarkButARealWinDoes) {
  for (const double slowdown : {1.04, 1.5}) {
    const Profile profile = profile_of([=](const Schedule& schedule, double elements) {
      const bool unlucky = schedule == parallel && elements == 1 << 20;
      return unlucky ? slowdown * usual(simd, elements) : usual(schedule, elements);
    });
    EXPECT_EQ(pick_automatically({squares(), 8 << 20}, {&profile}).schedule,
              slowdown < 1.1 ? parallel : simd);
  }
}

TEST(Tuning, APickThatDepartsFromTheRuleMustWinTwice) {
  const Schedule usual_pick{ScheduleKind::parallel, widest_isa()};
  const Schedule usual_alone{ScheduleKind::simd, widest_isa()};
  const Work work{squares(), 8 << 20};
  for (const double scalar_seconds : {0.5, 0.99, 2.0}) {
    TunedSize size{work.bytes, scalar, 9, scalar};
    confirm(size, work, true, [&](std::span<const Schedule> schedules) {
      const Model model = [&](const Schedule& each, double) {
        return each == scalar ? scalar_seconds : 1;
      };
      return measured(1 << 20, model, {schedules.begin(), schedules.end()});
    });
    EXPECT_EQ(size.best, scalar_seconds < 0.9 ? scalar : usual_pick);
    EXPECT_EQ(size.alone, scalar_seconds < 0.9 ? scalar : usual_alone);
  }
  TunedSize size{work.bytes, usual_pick, 9, usual_alone};
  EXPECT_NO_THROW(confirm(size, work, true, nullptr));
}

TEST(Tuning, FitsTheCostOfATripToTheGpu) {
  std::vector<KernelMeasurement> sweep = sweep_of(usual);
  TunedGpu gpu;
  EXPECT_FALSE(fit_copies(gpu, sweep));
  for (KernelMeasurement& each : sweep) {
    each.work.copied_bytes = each.work.bytes;
    const double total = 5e-6 + 30e-6 + static_cast<double>(each.work.bytes) / 10e9;
    each.results.push_back({candidate_for(cuda), true, {total}, GpuTimes{.kernel = {5e-6}}});
  }
  ASSERT_TRUE(fit_copies(gpu, sweep));
  EXPECT_THAT(gpu.trip_seconds, DoubleNear(30e-6, 3e-6));
  EXPECT_THAT(gpu.bytes_per_second, DoubleNear(10e9, 0.3e9));
  EXPECT_EQ(tuned_sizes(sweep).back().gpu_seconds, 5e-6);
  EXPECT_EQ(tuned_sizes(sweep).back().best, parallel);
}

TEST(Plan, SweepsAddOrMultiply) {
  const auto sizes = [](const std::vector<Extent>& extents) {
    std::vector<int64_t> numbers(extents.size());
    std::ranges::transform(extents, numbers.begin(), [](const Extent& each) { return each.at(0); });
    return numbers;
  };
  EXPECT_THAT(sizes(sweep_sizes(10, 35, 10, false)), ElementsAre(10, 20, 30));
  EXPECT_THAT(sizes(sweep_sizes(1, 4, 1.3, true)), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(sweep_sizes(1 << 14, 1 << 22, 8192, false).size(), 511);
  EXPECT_EQ(sweep_sizes(1 << 10, 1 << 26, 2, true).size(), 17);
}

TEST(Plan, AResizeHasTheElementsAskedForOrNearly) {
  for (int power = 0; power < 30; ++power) {
    EXPECT_EQ(case_with(Kernel::resize, 1 << power).elements(), 1 << power);
  }
  EXPECT_EQ(title_of(case_with(Kernel::resize, 1 << 18)), "resize u8 linear, 1024x768 to 512x512");
  EXPECT_EQ(case_with(Kernel::resize, 10007).output, (Size{100, 100}));
}

TEST(Plan, ASweepOfResizesRisesStrictly) {
  const std::vector<Case> cases = select_cases(
      {.sizes = sweep_sizes(1, 999, 1, false), .is_sweep = true, .kernels = {"resize"}});
  EXPECT_GT(cases.size(), 200);
  EXPECT_EQ(std::ranges::adjacent_find(cases, std::greater_equal(), &Case::elements), cases.end());
}

TEST(Plan, CountsTheRowsThatTheReferenceResizeKeeps) {
  const Case squashed{Kernel::resize, DType::u8, {40'000, 1}, {4, 40'000}, Filter::pil_box};
  EXPECT_THAT([&] { check_fits(squashed, {}, 8'000'000'000); },
              fails_with(ErrorCode::too_large, "of memory"));
}

TEST(Plan, CountsTrafficAndMemory) {
  const Case gather = case_with(Kernel::gather, 1000);
  EXPECT_EQ(gather.traffic(), 1000 * (8 + 8 + 8 + 8));
  EXPECT_EQ(case_with(Kernel::average, 1000).traffic(), 3000);
  EXPECT_EQ(case_with(Kernel::square, 1000).traffic(), 8000);
  EXPECT_NO_THROW(check_fits(gather, {}, 393'000'000));
  EXPECT_THAT([&] { check_fits(gather, {}, 392'000'000); },
              fails_with(ErrorCode::too_large, "from 7000x7000 needs 392 MB"));
}

}  // namespace
}  // namespace calotype::measure
