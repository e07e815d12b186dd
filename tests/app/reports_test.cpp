#include "app/progress_bar.h"
#include "app/reports/canvas.h"
#include "app/reports/escaping.h"
#include "app/reports/table.h"
#include "app/wording.h"
#include "tests/support/support.h"

namespace calotype::app {
namespace {

TEST(ProgressLine, GivesTheRateAndTheTimeLeft) {
  EXPECT_EQ(progress_line(17500, 70000, "images", 25, 70),
            "[#####               ] 17500/70000  700 images/s  1 min 15 s left");
  EXPECT_EQ(progress_line(0, 10, "images", 0, 40), "0/10");
}

TEST(ProgressLine, NeverWraps) {
  for (size_t columns = 0; columns < 200; ++columns) {
    EXPECT_LE(progress_line(1234567, 12345678, "images", 9999, columns).size(), columns);
  }
}

TEST(Wording, RoundsAcrossUnits) {
  EXPECT_EQ(readable_bytes(1), "1 byte");
  EXPECT_EQ(readable_bytes(999'600), "1.0 MB");
  EXPECT_EQ(readable_bytes(18'350'080'000), "18 GB");
  EXPECT_EQ(readable_seconds(0.424), "0.42 s");
  EXPECT_EQ(readable_seconds(59.7), "1 min 00 s");
  EXPECT_EQ(readable_seconds(3725), "1 h 02 min");
  EXPECT_EQ(readable_duration(999.6e-9), "1.00 µs");
  EXPECT_EQ(readable_duration(9.996e-3), "10.0 ms");
  EXPECT_EQ(readable_duration(1234), "1234 s");
  EXPECT_EQ(readable_number(100'000), "100,000");
}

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
}  // namespace calotype::app
