#include "runtime/base/files/json.h"
#include "runtime/compare/kernels/kernel_measurement.h"
#include "runtime/compare/reports/canvas.h"
#include "runtime/compare/reports/escaping.h"
#include "runtime/compare/reports/files.h"
#include "runtime/compare/reports/table.h"
#include "runtime/compare/results_file.h"
#include "tests/support/support.h"

namespace calotype::reports {
namespace {

TEST(Table, GoesOnBelowWhenItIsTooWide) {
  const Section section{"Title",
                        {{"size", "simd\navx2", "auto"}, {{{"1"}, {"5 µs", true}, {"12 ms"}}}},
                        {"one two three four"}};
  EXPECT_EQ(to_text(section, 18, false),
            "Title\n      simd\nsize  avx2   auto\n1     5 µs  12 ms\none two three four\n");
  EXPECT_EQ(to_text(section, 12, false),
            "Title\n      simd\nsize  avx2\n1     5 µs\n\nsize   auto\n1     12 ms\none two\n  "
            "three four\n");
}

TEST(Escaping, TextStaysText) {
  EXPECT_EQ(as_markup("<a b=\"&'\">\n"), "&lt;a b=&quot;&amp;&#39;&quot;&gt;\\x0a");
  EXPECT_EQ(as_csv_field(" =A1"), "' =A1");
  EXPECT_EQ(as_csv_field("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(as_csv_field("1e-05"), "1e-05");
}

TEST(Reports, ACrossoverIsInTheJsonAndThePlot) {
  const Schedule simd{ScheduleKind::simd, Isa::baseline};
  const Schedule parallel{ScheduleKind::parallel, Isa::baseline};
  measure::Comparison comparison{.machine = {.bandwidth = 1e9}, .is_sweep = true};
  for (const int64_t size : {100, 1000, 10'000}) {
    const auto result = [](const Schedule& schedule, double seconds) {
      return measure::Result{
          measure::candidate_for(schedule), true, {seconds, seconds, seconds, 20}};
    };
    comparison.measurements.push_back(
        {.subject = subject_of(measure::case_with(measure::Kernel::square, size)),
         .results = {result(simd, 1e-9 * size), result(parallel, 3e-6)}});
  }
  const std::string plot = to_svg(comparison, comparison.measurements);
  EXPECT_THAT(plot, testing::ContainsRegex("Crossover.*from 10,000 elements, parallel.* beats"));
  const Json changes = Json::parse(measure::results_to_json(comparison)).at("crossovers");
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0].at("size"), 10'000);
}

TEST(LogAxis, HasRoundTicksForAnyRange) {
  EXPECT_DOUBLE_EQ(LogAxis(1, 100, 0, 10)(10), 5);
  EXPECT_THAT(LogAxis(1.5, 30, 0, 1).ticks(10, 9), testing::ElementsAre(2, 5, 10, 20));
  EXPECT_THAT(LogAxis(1024, 1 << 16, 0, 1).ticks(2, 4),
              testing::ElementsAre(1024, 4096, 16384, 65536));
  EXPECT_THAT(LogAxis(600, 900, 0, 1).ticks(2, 9), testing::ElementsAre(600, 900));
}

}  // namespace
}  // namespace calotype::reports
