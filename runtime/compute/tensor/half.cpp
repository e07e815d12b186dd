#include "calotype/tensor/half.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace calotype {
namespace {

constexpr int sign_bit = 0x8000;
constexpr int infinity_bits = 0x7c00;
constexpr int nan_bits = 0x7e00;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(1023 + exponent) << 52);
}

int magnitude_bits(double magnitude) {
  if (std::isnan(magnitude)) {
    return nan_bits;
  }
  if (magnitude >= 65520) {
    return infinity_bits;
  }
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, -14);
  // The leading one adds itself to the exponent, and so does a carry from the rounding.
  return ((exponent + 14) << 10) +
         static_cast<int>(std::rint(magnitude * power_of_two(10 - exponent)));
}

}  // namespace

Half::Half(double value)
    : bits((std::signbit(value) ? sign_bit : 0) | magnitude_bits(std::abs(value))) {}

Half::operator double() const {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = (exponent == 0 ? 2 * fraction : 1024 + fraction) * power_of_two(exponent - 25);
  if (exponent == 31) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity()
                              : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits & sign_bit) != 0 ? -magnitude : magnitude;
}

}  // namespace calotype
