#include "calotype/core/warnings.h"

#include <string>

#include "tests/support/support.h"

namespace calotype::test {
namespace {

TEST(Warnings, GoToTheHandlerUntilItIsTakenAway) {
  static std::string heard;
  set_warning_handler([](std::string_view message) { heard += message; });
  testing::internal::CaptureStderr();
  warn("first");
  set_warning_handler(nullptr);
  warn("second");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "calotype: second\n");
  EXPECT_EQ(heard, "first");
}

}  // namespace
}  // namespace calotype::test
