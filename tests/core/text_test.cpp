#include "calotype/core/text.h"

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

}  // namespace
}  // namespace calotype::test
