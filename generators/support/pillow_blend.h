#pragma once

#include <Halide.h>

// The step that Pillow's brightness, contrast, saturation and sharpness all end with.
namespace calotype::generators {

/// Moves a byte from `base` towards `value`, or beyond it. Pillow truncates, and does not fuse the
/// multiplication with the addition.
inline Halide::Expr pillow_blend(const Halide::Expr& base, const Halide::Expr& value,
                                 const Halide::Expr& factor) {
  using namespace Halide::ConciseCasts;
  const Halide::Expr mixed = f32(i32(base)) + factor * f32(i32(value) - i32(base));
  return u8_sat(i32(Halide::min(mixed, 255.0F)));
}

}  // namespace calotype::generators
