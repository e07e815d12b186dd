// Made-up candidates on a fake clock. Each one's label is its time in milliseconds.

#include "runtime/compare/measure/search.h"

#include <map>

#include "tests/support/support.h"

namespace calotype::measure {
namespace {

using testing::ElementsAre;

struct MadeUp {
  double now = 0;
  std::map<std::string, int> calls;
  /// It fails in its third call.
  std::string flaky;

  Workload workload() {
    return {{"made up"}, [this](const Candidate& candidate) {
              const std::string label = candidate.label;
              const auto run = [this, label] {
                now += std::stod(label) / 1000;
                if (++calls[label] == 3 && label == flaky) {
                  throw CandidateFailed{label, "crashed"};
                }
              };
              return Checked{{candidate, !label.starts_with('-')}, {run}};
            }};
  }

  Method method(double seconds) {
    return {.seconds = seconds, .now = [this] { return now; }};
  }
};

std::vector<std::string> labels_of(const std::vector<Candidate>& candidates) {
  std::vector<std::string> labels(candidates.size());
  std::ranges::transform(candidates, labels.begin(), &Candidate::label);
  return labels;
}

TEST(Search, KeepsTheFastestAndSpendsLittleOnClearLosers) {
  MadeUp made_up;
  std::vector<std::vector<Candidate>> batches = {{{"7"}, {"9.5"}, {"20"}},
                                                 {{"100"}, {"9"}, {"-1"}, {"8"}, {"12"}}};
  std::vector<Candidate> released;
  const SearchSpace space{[&](double seconds, double /*most*/, auto /*leaders*/) {
                            made_up.now += seconds;
                            std::vector<Candidate> batch =
                                batches.empty() ? std::vector<Candidate>() : batches.back();
                            batches.resize(batches.empty() ? 0 : batches.size() - 1);
                            return batch;
                          },
                          [&](const Candidate& candidate) { released.push_back(candidate); }};
  const Searched searched =
      search(made_up.workload(), std::vector<Candidate>{{"10"}}, space, made_up.method(20));
  EXPECT_THAT(labels_of(searched.finalists), ElementsAre("7", "8", "9", "9.5"));
  EXPECT_THAT(labels_of(released), ElementsAre("100", "-1", "20", "12", "10"));
  EXPECT_EQ(std::pair(searched.tried, searched.clear_losers), std::pair(size_t{8}, size_t{2}));
  EXPECT_EQ(made_up.calls["100"], 2);
  ASSERT_EQ(searched.failures.size(), 1);
  EXPECT_EQ(searched.failures[0].candidate.label, "-1");
  EXPECT_NEAR(made_up.now, 20, 1);
}

TEST(Measurement, GoesOnWithoutACandidateThatFailsWhileItIsTimed) {
  MadeUp made_up;
  made_up.flaky = "6";
  const Measurement measurement =
      measure(made_up.workload(), std::vector<Candidate>{{"6"}, {"8"}}, made_up.method(1));
  EXPECT_EQ(std::pair(measurement.results[0].verified, measurement.results[0].error),
            std::pair(false, std::string("crashed")));
  EXPECT_NEAR(measurement.results[1].total.median, 0.008, 1e-9);
}

}  // namespace
}  // namespace calotype::measure
