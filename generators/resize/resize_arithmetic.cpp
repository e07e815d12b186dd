#include "generators/resize/resize_arithmetic.h"

namespace calotype::generators {

using namespace Halide;
using namespace Halide::ConciseCasts;
namespace {

using Method = ResizeMethod;

}  // namespace

std::map<std::string, Method> resize_method_names() {
  return {{"nearest", Method::nearest}, {"linear", Method::linear}, {"halve", Method::halve},
          {"wide", Method::wide},       {"area", Method::area},     {"pillow", Method::pillow}};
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
  if (method == Method::area) {
    return 0.0F;
  }
  return method == Method::linear ? 0 : (1 << i32(between_shift)) >> 1;
}

Expr ResizeArithmetic::x_finish(const Expr& sum) const {
  switch (method) {
    case Method::linear:
      return u16(sum >> 4);
    case Method::wide:
      return sum >> between_shift;
    case Method::pillow:
      return clamp(sum >> between_shift, 0, 255);
    default:
      return sum;
  }
}

Expr ResizeArithmetic::y_start() const {
  if (method == Method::area) {
    return 0.0F;
  }
  return (1 << 21) - (method == Method::wide ? i32(ties_to_even) : Expr(0));
}

Expr ResizeArithmetic::y_term(const Expr& row, const Expr& weight) const {
  return method == Method::linear ? mul_shift_right(row, u16(weight), 16) : row * weight;
}

Expr ResizeArithmetic::y_finish(const Expr& sum) const {
  switch (method) {
    case Method::linear:
      return u8_sat(i16((sum + 2) >> 2));
    case Method::area:
      return u8_sat(i32(round(sum * area_scale)));
    case Method::wide:
      // A tie is now just short of the next integer, and an odd one gets the push over.
      return u8_sat((sum + ((sum >> 22) & i32(ties_to_even))) >> 22);
    default:
      return u8_sat(sum >> 22);
  }
}

}  // namespace calotype::generators
