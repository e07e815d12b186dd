#include "runtime/codecs/exif.h"

#include "tests/support/support.h"

namespace calotype::test {
namespace {

// A header, then a directory of two entries: the image's width and its orientation.
Bytes little_endian(uint8_t value) {
  return {'I', 'I', 42, 0, 8, 0,    0, 0, 2, 0, 0, 1, 3, 0,     1, 0, 0,
          0,   9,   0,  0, 0, 0x12, 1, 3, 0, 1, 0, 0, 0, value, 0, 0, 0};
}

Bytes big_endian_long(uint8_t value) {
  return {'E', 'x', 'i', 'f',  0, 0, 'M', 'M', 0, 42, 0, 0, 0, 8,
          0,   1,   1,   0x12, 0, 4, 0,   0,   0, 1,  0, 0, 0, value};
}

TEST(Exif, ReadsEitherByteOrderAndIgnoresInvalidValues) {
  for (uint8_t value = 0; value <= 9; ++value) {
    const auto expected = value >= 1 && value <= 8 ? std::optional<int>(value) : std::nullopt;
    EXPECT_EQ(exif_orientation(little_endian(value)), expected);
    EXPECT_EQ(exif_orientation(big_endian_long(value)), expected);
  }
}

TEST(Exif, SurvivesAnyCutOrChangedByte) {
  const Bytes whole = little_endian(6);
  for (ptrdiff_t size = 0; size < 32; ++size) {
    EXPECT_EQ(exif_orientation(Bytes(whole.begin(), whole.begin() + size)), std::nullopt);
  }
  for (size_t at = 0; at < whole.size(); ++at) {
    for (int value = 0; value < 256; ++value) {
      Bytes changed = whole;
      changed[at] = value;
      const int orientation = exif_orientation(changed).value_or(1);
      ASSERT_TRUE(orientation >= 1 && orientation <= 8);
    }
  }
}

}  // namespace
}  // namespace calotype::test
