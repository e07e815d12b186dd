// The gate's arithmetic, on made-up times.

#include "runtime/compare/changes.h"

#include "runtime/compare/reports/explanations.h"
#include "tests/support/support.h"

namespace calotype::measure {
namespace {

Measurement round_with(double ratio, double spread = 0.01) {
  const auto timing = [spread](double median) {
    return Timing{median, median * (1 - spread), median * (1 + spread), 25};
  };
  return {.results = {{.candidate = {"hand"},
                       .verified = true,
                       .total = timing(ratio),
                       .earlier = Earlier{timing(1)}}}};
}

bool fails(const Measurement& measurement) {
  return !regressions({.measurements = {measurement}}, 10).empty();
}

TEST(Gate, FailsOnlyBeyondTheLimitAndTheNoise) {
  EXPECT_FALSE(fails(round_with(0.5)));
  EXPECT_FALSE(fails(round_with(1.09)));
  EXPECT_TRUE(fails(round_with(1.13)));
  EXPECT_FALSE(fails(round_with(1.13, 0.1)));
  EXPECT_TRUE(fails(round_with(1.3, 0.1)));
}

TEST(Gate, OneUnluckyProcessDecidesNothing) {
  std::vector rounds = {round_with(1.4)};
  EXPECT_TRUE(is_undecided(rounds, 10));
  rounds.insert(rounds.end(), {round_with(1.01), round_with(0.98)});
  EXPECT_FALSE(is_undecided(rounds, 10));
  EXPECT_NEAR(middle_of(rounds).results[0].change(), 0.01, 1e-9);

  rounds = {round_with(1.4), round_with(1.3), round_with(1.35)};
  EXPECT_FALSE(is_undecided(rounds, 10));
  EXPECT_TRUE(fails(middle_of(rounds)));
}

TEST(Gate, FloatsMayRoundAndIntegersMayNot) {
  const Json old = {{"floats", {1.0, 100.0}}, {"bytes", "a1"}};
  EXPECT_EQ(first_change(old, {{"floats", {1.001, 100.0}}, {"new", "b2"}}, {}), "");
  EXPECT_EQ(first_change(old, {{"floats", {1.1, 100.0}}}, {}), "floats");
  EXPECT_EQ(first_change(old, {{"bytes", "b2"}}, 0.5), "bytes");
}

TEST(Explanation, ALongLoopNestKeepsItsHottestLoop) {
  Explanation explanation{"hand", "", {{"f0", 0.01}, {"f39", 0.9}}};
  for (int k = 0; k < 40; ++k) {
    const std::string name = "f" + std::to_string(k);
    explanation.loop_nest.append("produce ").append(name).append(":\n  for x:\n    ");
    explanation.loop_nest.append(name).append("(...) = ...\n");
  }
  const std::string text = reports::shortened_loops(explanation);
  EXPECT_THAT(text, testing::HasSubstr("...\nproduce f39:\n  for x:\n    f39(...) = ...\n"));
  EXPECT_THAT(text, testing::Not(testing::HasSubstr("f20")));
}

}  // namespace
}  // namespace calotype::measure
