#include "generators/resize/resize_arithmetic.h"

namespace calotype::generators {

using namespace Halide;
using namespace Halide::ConciseCasts;
namespace {

using Method = ResizeMethod;

/// `value`, or 0 if it has no weight: such a tap must not spread a NaN.
Expr without_nans(const Expr& value, const Expr& weight) {
  const Expr kept = select(reinterpret<int32_t>(weight) == 0, 0, -1);
  return reinterpret<float>(reinterpret<int32_t>(value) & kept);
}

Expr nearest_uint16(const Expr& value) {
  return clamp(i32(value + 0.5F), 0, 65535);
}

}  // namespace

std::map<std::string, Method> resize_method_names() {
  return {{"nearest", Method::nearest}, {"linear", Method::linear}, {"wide", Method::wide},
          {"area", Method::area},       {"pillow", Method::pillow}, {"real", Method::real}};
}

Expr to_gray(const Expr& red, const Expr& green, const Expr& blue, const Expr& red_weight,
             const Expr& blue_weight) {
  // The three weights sum to 2^16, so green needs no product.
  const Expr offset =
      widening_mul(red - green, red_weight) + widening_mul(blue - green, blue_weight);
  // Rounding in two steps keeps the second in 16 bits.
  return u8(green + ((i16(offset >> 15) + 1) >> 1));
}

Expr ResizeArithmetic::x_start() const {
  if (sums_floats(method)) {
    return 0.0F;
  }
  return method == Method::linear ? 0 : (1 << i32(between_shift)) >> 1;
}

Expr ResizeArithmetic::x_term(const Expr& value, const Expr& weight) const {
  const Type type = x_start().type();
  return cast(type, sample.is_float() ? without_nans(value, weight) : value) * cast(type, weight);
}

Expr ResizeArithmetic::x_finish(const Expr& sum) const {
  switch (method) {
    case Method::linear:
      return u16(sum >> 4);
    case Method::wide:
      return sum >> between_shift;
    case Method::pillow:
      return clamp(sum >> between_shift, 0, 255);
    case Method::real:
      return sample.is_float() ? sum : select(rounds_between, f32(nearest_uint16(sum)), sum);
    default:
      return sum;
  }
}

Expr ResizeArithmetic::y_start() const {
  if (sums_floats(method)) {
    return 0.0F;
  }
  return (1 << 21) - (method == Method::wide ? i32(ties_to_even) : Expr(0));
}

Expr ResizeArithmetic::y_term(const Expr& row, const Expr& weight) const {
  if (method == Method::linear) {
    return mul_shift_right(row, u16(weight), 16);
  }
  return sample.is_float() ? without_nans(row, weight) * weight : row * weight;
}

Expr ResizeArithmetic::y_finish(const Expr& sum) const {
  switch (method) {
    case Method::linear:
      return u8_sat(i16((sum + 2) >> 2));
    case Method::area:
      return u8_sat(i32(round(sum * area_scale)));
    case Method::real:
      return sample.is_float() ? sum : u16(nearest_uint16(sum));
    case Method::wide:
      // A tie is now just short of the next integer, and an odd one gets the push over.
      return u8_sat((sum + ((sum >> 22) & i32(ties_to_even))) >> 22);
    default:
      return u8_sat(sum >> 22);
  }
}

}  // namespace calotype::generators
