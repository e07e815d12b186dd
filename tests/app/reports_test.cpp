#include "app/progress_bar.h"
#include "app/wording.h"
#include "tests/support/support.h"

namespace calotype::app {
namespace {

TEST(ProgressLine, GivesTheRateAndTheTimeLeft) {
  EXPECT_EQ(progress_line(17500, 70000, 25, 70),
            "[#####               ] 17500/70000  700 images/s  1 min 15 s left");
  EXPECT_EQ(progress_line(0, 10, 0, 40), "0/10");
}

TEST(ProgressLine, NeverWraps) {
  for (size_t columns = 0; columns < 200; ++columns) {
    EXPECT_LE(progress_line(1234567, 12345678, 9999, columns).size(), columns);
  }
}

TEST(Wording, RoundsAcrossUnits) {
  EXPECT_EQ(readable_bytes(1), "1 byte");
  EXPECT_EQ(readable_bytes(999'600), "1.0 MB");
  EXPECT_EQ(readable_bytes(18'350'080'000), "18 GB");
  EXPECT_EQ(readable_seconds(0.424), "0.42 s");
  EXPECT_EQ(readable_seconds(59.7), "1 min 00 s");
  EXPECT_EQ(readable_seconds(3725), "1 h 02 min");
}

}  // namespace
}  // namespace calotype::app
