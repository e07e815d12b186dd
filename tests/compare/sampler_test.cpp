#include "runtime/compare/measure/sampler.h"

#include "tests/support/support.h"

namespace calotype::measure {
namespace {

using testing::DoubleNear;

/// Time passes only in its trials.
struct FakeClock {
  double now = 0;

  [[nodiscard]] Clock clock() {
    return [this] { return now; };
  }
  Trial taking(const std::function<double()>& seconds) {
    return {[this, seconds] { now += seconds(); }};
  }
  Trial taking(double seconds) {
    return taking([seconds] { return seconds; });
  }
};

TEST(Statistics, GivesTheMedianAndTheQuartiles) {
  const Timing timing = summarise({5, 1, 1000, 3, 2});
  EXPECT_EQ(std::tuple(timing.low, timing.median, timing.high, timing.samples),
            std::tuple(2, 3, 5, 5));
  EXPECT_EQ(timing.spread(), 0.5);
  EXPECT_EQ(summarise({1, 2}).median, 1.5);
  EXPECT_EQ(summarise({7}).spread(), 0);
}

TEST(Statistics, SpreadsThatOverlapAreATie) {
  EXPECT_TRUE(is_tie({100, 90, 111}, {120, 110, 130}));
  EXPECT_TRUE(is_tie({120, 110, 130}, {100, 90, 111}));
  EXPECT_FALSE(is_tie({100, 90, 109}, {120, 110, 130}));
  EXPECT_TRUE(is_tie({100, 100, 100}, {105, 105, 105}));
  EXPECT_FALSE(is_tie({106, 106, 106}, {100, 100, 100}));
}

TEST(Sampler, TimesOneCallWhateverItsLength) {
  FakeClock fake;
  // Reading the clock costs fifty short calls.
  const Clock slow_clock = [&] { return fake.now += 1e-6; };
  const auto [timings, settled] =
      sample(std::array{fake.taking(20e-9), fake.taking(0.02)}, 3, slow_clock);
  EXPECT_THAT(timings[0].median, DoubleNear(20e-9, 0.1e-9));
  EXPECT_THAT(timings[1].median, DoubleNear(0.02, 1e-5));
  EXPECT_TRUE(settled);
  EXPECT_THAT(fake.now, DoubleNear(1.2, 0.25));
}

TEST(Sampler, LeavesOutTheFirstCallAndOutliers) {
  FakeClock fake;
  int calls = 0;
  const Trial trial = fake.taking([&] { return calls++ % 10 == 0 ? 0.5 : 0.01; });
  const Timing timing = sample(std::array{trial}, 0, fake.clock()).timings[0];
  EXPECT_EQ(timing.samples, least_rounds);
  EXPECT_THAT(timing.high, DoubleNear(0.01, 1e-9));
  EXPECT_THAT(sample(std::array{trial}, 9, fake.clock()).timings[0].high, DoubleNear(0.01, 1e-9));
}

TEST(Sampler, DriftIsNoDifference) {
  FakeClock fake;
  const Trial slowing = fake.taking([&] { return 0.01 * (1 + fake.now); });
  const std::vector<Timing> timings = sample(std::array{slowing, slowing}, 2, fake.clock()).timings;
  EXPECT_THAT(timings[1].median / timings[0].median, DoubleNear(1, 0.02));
}

TEST(Sampler, SlowSpellsHideNoDifference) {
  FakeClock fake;
  const auto trial = [&](double seconds) {
    return fake.taking(
        [&, seconds] { return std::fmod(fake.now, 0.7) < 0.35 ? seconds : 2 * seconds; });
  };
  const std::vector<Timing> timings =
      sample(std::array{trial(0.006), trial(0.0072), trial(0.006)}, 9, fake.clock()).timings;
  EXPECT_THAT(timings[1].median / timings[0].median, DoubleNear(1.2, 0.02));
  EXPECT_FALSE(is_tie(timings[0], timings[1]));
  EXPECT_TRUE(is_tie(timings[0], timings[2]));
}

TEST(Sampler, ATrialsOwnNoiseStaysAndUsesUpTheTime) {
  FakeClock fake;
  test::Random random(1);
  const Trial noisy = fake.taking([&] { return 1e-3 * random.between(10, 30); });
  const auto [timings, settled] = sample(std::array{noisy, fake.taking(0.02)}, 4, fake.clock());
  EXPECT_FALSE(settled);
  EXPECT_THAT(fake.now, DoubleNear(4.03, 0.03));
  EXPECT_THAT(timings[0].spread(), DoubleNear(0.25, 0.06));
  EXPECT_TRUE(is_tie(timings[0], timings[1]));
}

TEST(Sampler, EveryColdCallFollowsAFlushThatIsNotTimed) {
  FakeClock fake;
  bool cached = false;
  Trial cold = fake.taking([&] { return std::exchange(cached, true) ? 1e-6 : 9e-6; });
  const Trial hot = cold;
  cold.before = [&] {
    cached = false;
    fake.now += 0.01;
  };
  const std::vector<Timing> timings = sample(std::array{cold, hot}, 1, fake.clock()).timings;
  EXPECT_THAT(timings[0].median, DoubleNear(9e-6, 1e-9));
  EXPECT_THAT(timings[1].median, DoubleNear(1e-6, 1e-9));
}

}  // namespace
}  // namespace calotype::measure
