#include "runtime/compare/reports/canvas.h"
#include "runtime/compare/reports/escaping.h"
#include "runtime/compare/reports/table.h"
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

TEST(LogAxis, HasRoundTicksForAnyRange) {
  EXPECT_DOUBLE_EQ(LogAxis(1, 100, 0, 10)(10), 5);
  EXPECT_THAT(LogAxis(1.5, 30, 0, 1).ticks(10, 9), testing::ElementsAre(2, 5, 10, 20));
  EXPECT_THAT(LogAxis(1024, 1 << 16, 0, 1).ticks(2, 4),
              testing::ElementsAre(1024, 4096, 16384, 65536));
  EXPECT_THAT(LogAxis(600, 900, 0, 1).ticks(2, 9), testing::ElementsAre(600, 900));
}

}  // namespace
}  // namespace calotype::reports
