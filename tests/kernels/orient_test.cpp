#include "runtime/kernels/orient.h"

#include "tests/support/support.h"

namespace calotype::test {
namespace {

/// From the EXIF standard's table: where the stored rows and columns begin in the upright picture.
Picture reference_orient(const Picture& stored, int orientation) {
  const int right = stored.width - 1;
  const int bottom = stored.height - 1;
  Picture upright =
      orientation >= 5 ? Picture(stored.height, stored.width, stored.channels) : stored;
  for (int y = 0; y <= bottom; ++y) {
    for (int x = 0; x <= right; ++x) {
      const auto places = std::to_array<std::pair<int, int>>({{x, y},
                                                              {right - x, y},
                                                              {right - x, bottom - y},
                                                              {x, bottom - y},
                                                              {y, x},
                                                              {bottom - y, x},
                                                              {bottom - y, right - x},
                                                              {y, right - x}});
      const auto [to_x, to_y] = places[orientation - 1];
      for (int c = 0; c < stored.channels; ++c) {
        upright.at(to_x, to_y, c) = stored.at(x, y, c);
      }
    }
  }
  return upright;
}

TEST(Orient, MatchesTheStandardOnRandomSizes) {
  Random random(8);
  ImageBuffer scratch;
  for (int round = 0; round < 320; ++round) {
    const int width = random.between(1, 100);
    const Picture stored = random.noise(width, random.between(1, 150), round % 3 == 0 ? 3 : 1);
    const int orientation = 1 + round % 8;
    const Picture expected = reference_orient(stored, orientation);
    const Picture upright(orient(stored.view(), orientation, scratch));
    ASSERT_EQ(upright.width, expected.width) << orientation;
    ASSERT_EQ(upright.pixels, expected.pixels) << orientation;
  }
}

}  // namespace
}  // namespace calotype::test
