#include "runtime/base/text.h"

#include "runtime/base/progress_line.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

TEST(Text, MeasuresOnlyValidUtf8) {
  EXPECT_EQ(utf8_length("a"), 1);
  EXPECT_EQ(utf8_length("é"), 2);
  EXPECT_EQ(utf8_length("猫"), 3);
  EXPECT_EQ(utf8_length("🐱"), 4);
  for (const char* invalid :
       {"", "\x80", "\xc3", "\xc3z", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"}) {
    EXPECT_EQ(utf8_length(invalid), 0) << printable(invalid);
  }
}

TEST(Text, NamesCannotSteerATerminal) {
  EXPECT_EQ(printable("猫 é.png"), "猫 é.png");
  EXPECT_EQ(printable("\x1b[2J\n\xe9\xc2\x9b"), R"(\x1b[2J\x0a\xe9\xc2\x9b)");
}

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

}  // namespace
}  // namespace calotype::test
