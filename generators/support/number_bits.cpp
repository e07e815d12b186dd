#include "generators/support/number_bits.h"

#include <array>

#include "runtime/portable/device_codes.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using namespace calotype::detail;

struct FloatFormat {
  explicit FloatFormat(int bits)
      : fraction_bits(std::array{10, 23, 52}[bits / 32]),
        bias((1 << (bits - fraction_bits - 2)) - 1) {}

  [[nodiscard]] uint64_t hidden_bit() const { return uint64_t{1} << fraction_bits; }
  [[nodiscard]] uint64_t infinity() const { return (2 * bias + 1) * hidden_bit(); }

  int fraction_bits;
  int bias;
};

/// magnitude * 2^exponent, with a sign. An infinity has a huge exponent.
struct Number {
  Expr is_negative;
  Expr magnitude;
  Expr exponent;
  Expr is_nan;

  [[nodiscard]] Type word() const { return magnitude.type(); }
  [[nodiscard]] Expr constant(uint64_t value) const { return Internal::make_const(word(), value); }
  /// A count of bits to shift by, kept to those that are defined.
  [[nodiscard]] Expr shift(const Expr& count) const {
    return cast(word(), clamp(count, 0, word().bits() - 1));
  }
  /// The exponent of its highest bit.
  [[nodiscard]] Expr top() const {
    // Halide's OpenCL cannot count leading zeros, but a float can. With the second bit cleared, the
    // rounding cannot carry.
    const Expr as_float = reinterpret<uint32_t>(f32((magnitude & ~(magnitude >> 1)) | 1));
    return i32(u8(as_float >> 23)) - 127 + exponent;
  }
};

/// GPUs count in 32 bits, so 64 are used only where needed.
Type word_for(Type from, Type to) {
  return UInt(std::max({from.bits(), to.bits(), 32}));
}

Number of_float(const Expr& bits, Type word) {
  const int width = bits.type().bits();
  const FloatFormat format(width);
  const Expr hidden = Internal::make_const(word, format.hidden_bit());
  const Expr field = i32(bits >> format.fraction_bits) & (2 * format.bias + 1);
  const Expr fraction = cast(word, bits) & (hidden - 1);
  const Expr is_special = field == 2 * format.bias + 1;
  return {bits >> (width - 1) != 0, select(field == 0, fraction, fraction | hidden),
          select(is_special, 1 << 12, max(field, 1) - format.bias - format.fraction_bits),
          is_special && fraction != 0};
}

/// Rounds to the nearest, and a tie to even.
Expr float_bits(const Number& number, Type to) {
  if (to.bits() == 8) {
    return u8(0);
  }
  const FloatFormat format(to.bits());
  const Expr one = number.constant(1);
  const Expr top = max(number.top(), 1 - format.bias);
  const Expr dropped = top - format.fraction_bits - number.exponent;
  const Expr kept = number.magnitude >> number.shift(dropped);
  const Expr rest = number.magnitude - (kept << number.shift(dropped));
  const Expr half = one << number.shift(dropped - 1);
  const Expr rounded = select(dropped <= 0, number.magnitude << number.shift(-dropped),
                              rest + (kept & one) > half, kept + 1, kept);
  // The hidden bit adds the last 1 to the exponent, and so does a carry from the rounding.
  const Expr finite =
      (cast(number.word(), top + format.bias - 1) << format.fraction_bits) + rounded;
  const Expr magnitude =
      select(number.is_nan, number.constant(format.infinity() + format.hidden_bit() / 2),
             number.magnitude == 0, number.constant(0), top > format.bias,
             number.constant(format.infinity()), finite);
  return cast(to, magnitude) | cast(to, number.is_negative) << (to.bits() - 1);
}

/// Drops the fraction, and stops at the type's limits.
Expr saturated(const Number& number, Type integer) {
  const Type to = UInt(integer.bits());
  const Expr whole =
      cast(to, select(number.exponent >= 0, number.magnitude << number.shift(number.exponent),
                      number.magnitude >> number.shift(-number.exponent)));
  const Expr is_beyond = number.top() >= integer.bits() - (integer.is_int() ? 1 : 0);
  const Expr below_zero = integer.is_int()
                              ? select(is_beyond, reinterpret(to, integer.min()), ~whole + 1)
                              : cast(to, 0);
  return select(number.is_nan, cast(to, 0), number.is_negative, below_zero, is_beyond,
                reinterpret(to, integer.max()), whole);
}

}  // namespace

Expr from_float(const Expr& bits, Type to, const Expr& kind) {
  const Number number = of_float(bits, word_for(bits.type(), to));
  return select(kind == int{float_kind}, float_bits(number, to), kind == int{boolean_kind},
                cast(to, number.magnitude != 0), kind == int{signed_kind},
                saturated(number, Int(to.bits())), saturated(number, to));
}

Expr from_integer(const Expr& integer, Type to, const Expr& kind) {
  const Number number{
      integer < 0,
      cast(word_for(integer.type(), to), integer.type().is_int() ? abs(integer) : integer), 0,
      Internal::const_false()};
  const Expr as_float = to.bits() == 32 ? reinterpret(to, f32(integer)) : float_bits(number, to);
  return select(kind == int{float_kind}, as_float, kind == int{boolean_kind},
                cast(to, integer != 0), cast(to, integer));
}

}  // namespace calotype::generators
