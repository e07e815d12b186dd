#include "runtime/compute/dispatch/pick.h"

#include "calotype/ops/elementwise.h"
#include "calotype/ops/gather.h"
#include "calotype/ops/resize.h"
#include "calotype/tensor/factories.h"
#include "runtime/base/parallel.h"
#include "tests/support/devices.h"

namespace calotype::test {
namespace {

using testing::HasSubstr;

constexpr Schedule scalar{ScheduleKind::scalar, Isa::baseline};
constexpr Schedule simd{ScheduleKind::simd, Isa::baseline};
constexpr Schedule parallel{ScheduleKind::parallel, Isa::baseline};

Variants squares() {
  return variants_of("square", "f32", {});
}

/// At 1 GB the CPU takes 1 s. The GPU takes 0.1 s, after 2 s to start, and copies 4 GB/s.
Profile with_gpu() {
  Profile profile;
  profile.key = {"a CPU", 2, "abc"};
  profile.gpu = {DeviceKind::cuda, "a GPU", 20'000'000'000, 2, 1e-5, 4e9};
  profile.sizes(squares()) = {{1000, simd, 1e-6, simd, 5e-6},
                              {1'000'000'000, parallel, 1, simd, 0.1}};
  return profile;
}

/// Makes a profile the active one for a number of threads that no other test uses.
class WithProfile {
 public:
  explicit WithProfile(Profile profile) {
    set_threads(profile.key.threads = 13);
    activate(std::move(profile));
  }
  WithProfile(const WithProfile&) = delete;
  WithProfile& operator=(const WithProfile&) = delete;
  ~WithProfile() { set_threads(0); }
};

/// Calls each kernel on `auto`, checks it against `scalar`, and returns what ran.
std::vector<Schedule> run_every_kernel() {
  const Tensor x = randint(0, 256, {40, 30}, 1, DType::u8);
  const Tensor i = randint(0, 30, {40, 30}, 2);
  const Tensor out = empty_like(x);
  const Tensor small = empty({2, 7, 9}, DType::u8);
  std::vector<Schedule> ran;
  const auto check = [&](const Tensor& result, const std::function<Schedule(Schedule)>& run) {
    run(scalar);
    const std::vector<uint8_t> expected = result.to_vector<uint8_t>();
    result.fill_(0);
    ran.push_back(run({}));
    EXPECT_EQ(result.to_vector<uint8_t>(), expected);
  };
  check(out, [&](Schedule on) { return square_out(out, x, on); });
  check(out, [&](Schedule on) { return average_out(out, x, x.flip(0), on); });
  check(out, [&](Schedule on) { return gather_out(out, x, i, i.flip(0), on); });
  check(out, [&](Schedule on) { return gather_out(out, x, i.select(1, 0), on); });
  check(small[0], [&](Schedule on) { return resize_out(small[0], x, {.schedule = on}); });
  check(small, [&](Schedule on) { return resize_batch_out(small, {x, x.t()}, {.schedule = on}); });
  check(small[0], [&](Schedule on) {
    return resize({x.data<uint8_t>(), 30, 40}, {small.data<uint8_t>(), 9, 7}, {.schedule = on});
  });
  return ran;
}

Profile for_every_kernel(const TunedSize& size) {
  Profile profile;
  for (const Variants group : variant_groups()) {
    profile.sizes(group) = {size};
  }
  return profile;
}

TEST(Pick, WithoutAProfileThreadsAreForLargeWork) {
  EXPECT_EQ(pick_automatically({squares(), (1 << 20) - 1}, {}).schedule.kind, ScheduleKind::simd);
  const Pick large = pick_automatically({squares(), 1 << 20}, {});
  EXPECT_EQ(large.schedule.kind, ScheduleKind::parallel);
  EXPECT_THAT(explain(large), HasSubstr("built-in rule for 1.0 MB"));
  EXPECT_EQ(pick_automatically({squares(), 1 << 30}, {.may_spread = false}).schedule.kind,
            ScheduleKind::simd);
}

TEST(Pick, CountsTheCopiesAndTheStart) {
  const Profile profile = with_gpu();
  const auto kind = [&](double bytes, double copied, bool started) {
    const Work work{squares(), static_cast<int64_t>(bytes), static_cast<int64_t>(copied)};
    return pick_automatically(work, {.profile = &profile, .gpu_started = started}).schedule.kind;
  };
  EXPECT_EQ(kind(1e9, 1e9, true), ScheduleKind::cuda);
  EXPECT_EQ(kind(1e9, 4e9, true), ScheduleKind::parallel);
  EXPECT_EQ(kind(1e9, 1e9, false), ScheduleKind::parallel);
  EXPECT_EQ(kind(9e9, 9e9, false), ScheduleKind::cuda);
  EXPECT_EQ(kind(11e9, 11e9, true), ScheduleKind::parallel) << "too much for the device";
  EXPECT_EQ(kind(1e9, 0, true), ScheduleKind::parallel);
  EXPECT_EQ(kind(2e3, 2e3, true), ScheduleKind::simd);
}

TEST(Pick, DataOnAGpuStaysThere) {
  const Profile profile = with_gpu();
  EXPECT_EQ(pick_automatically({squares(), 8, 8, DeviceKind::opencl}, {&profile}).schedule.kind,
            ScheduleKind::opencl);
}

TEST(Pick, EveryKernelFollowsTheActiveProfile) {
  for (const Schedule& best : {scalar, parallel}) {
    const WithProfile active(for_every_kernel({1000, best, 1, simd}));
    EXPECT_THAT(run_every_kernel(), testing::Each(best));
    EXPECT_THAT(explain(last_pick()), HasSubstr("found it the fastest"));
  }
}

TEST(Pick, TheSameWorkIsPickedAnewWhenThreadsAreBusyOrFewer) {
  const WithProfile active(for_every_kernel({1000, parallel, 1, scalar}));
  const Work work{squares(), 1000};
  EXPECT_EQ(pick(work, {}).schedule, parallel);
  parallel_for(8, 2, [&](size_t, int) { EXPECT_EQ(pick(work, {}).schedule, scalar); });
  EXPECT_EQ(pick(work, simd).schedule, simd);
  EXPECT_EQ(pick(work, {}).schedule, parallel);
  set_threads(12);
  EXPECT_EQ(pick(work, {}).reason, Reason::rule);
}

class GpuPick : public EachGpu {
 protected:
  [[nodiscard]] Profile where_the_gpu_wins() const {
    Profile profile = for_every_kernel({1000, scalar, 1, scalar, 1e-6});
    profile.gpu = {device.kind, detail::gpu_of(device).info().name, 1 << 30, 0, 0, 1e9};
    return profile;
  }
};
INSTANTIATE_TEST_SUITE_P(On, GpuPick, testing::Values(Device("cuda"), Device("opencl")),
                         [](const auto& each) { return std::string(name(each.param.kind)); });

TEST_P(GpuPick, EveryKernelGoesThereAndBackWhereThatPays) {
  const WithProfile active(where_the_gpu_wins());
  EXPECT_THAT(run_every_kernel(), testing::Each(schedule));
}

TEST_P(GpuPick, TheCpuStepsInForAFullGpu) {
  const WithProfile active(where_the_gpu_wins());
  const auto run = [&](const Schedule& picked) {
    return picked == schedule ? throw Error(ErrorCode::too_large, "full") : picked;
  };
  EXPECT_EQ(run_picked({squares(), 1000, 1000}, {}, run), scalar);
  EXPECT_THAT([&] { run_picked({squares(), 1000, 1000}, schedule, run); },
              fails_with(ErrorCode::too_large, "full"));
}

TEST(Pick, AnotherGpuThanTheOneTunedIsNotUsed) {
  Profile profile = for_every_kernel({1000, scalar, 1, scalar, 1e-6});
  profile.gpu = {DeviceKind::opencl, "sold since", 1 << 30, 0, 0, 1e9};
  const WithProfile active(profile);
  testing::internal::CaptureStderr();
  EXPECT_THAT(run_every_kernel(), testing::Each(scalar));
  const std::string warnings = testing::internal::GetCapturedStderr();
  EXPECT_THAT(warnings, HasSubstr("is not sold since"));
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
}

/// As version 1 was released.
constexpr std::string_view stored =
    R"({"version":1,"cpu":"a CPU","threads":2,"build":"abc",)"
    R"("gpu":{"kind":"cuda","name":"a GPU","memory_bytes":20000000000,"start_seconds":2.0,)"
    R"("trip_seconds":1e-05,"bytes_per_second":4000000000.0},
"kernels":[
{"kernel":"square","dtype":"f32","method":"","sizes":[
[1000,"simd.baseline",1e-06,"simd.baseline",5e-06],
[1000000000,"parallel.baseline",1,"simd.baseline",0.1]]}]}
)";

TEST(ProfileFile, VersionOneGoesBothWays) {
  EXPECT_EQ(profile_to_text(with_gpu()), stored);
  EXPECT_EQ(profile_to_text(profile_from_text(std::string(stored), with_gpu().key)), stored);
}

TEST(ProfileFile, AnyDamageIsRefusedOrStillGivesARunnablePick) {
  Random random(5);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text(stored);
    constexpr std::string_view letters = "0-9e\"[]{},:n\xff";
    text[random.between(0, std::ssize(text) - 1)] =
        letters[random.between(0, std::ssize(letters) - 1)];
    try {
      const Profile profile = profile_from_text(text, with_gpu().key);
      const Pick picked = pick_automatically({squares(), 5000, 5000}, {&profile});
      EXPECT_NO_THROW(choose_variant(squares(), picked.schedule));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::bad_data);
      ++refused;
    }
  }
  EXPECT_GT(refused, 1500);
}

}  // namespace
}  // namespace calotype::test
