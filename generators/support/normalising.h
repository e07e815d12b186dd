#pragma once

#include <Halide.h>

// From a byte to a network's value. runtime/images/normaliser.h makes the tables.
namespace calotype::generators {

/// A table of u8 is ignored, and one of u16 or u32 has each channel's 256 values. One of f32 has
/// each channel's four terms, since vectors compute a value sooner than they look it up.
inline Halide::Expr normalised(const Halide::Expr& byte, const Halide::Func& table,
                               const Halide::Expr& channel) {
  const Halide::Expr number = Halide::cast<int>(byte);
  if (!table.type().is_float()) {
    return table.type().bits() == 8 ? byte : table(number, channel);
  }
  const auto term = [&](int k) { return table(k, channel); };
  const Halide::Expr value = Halide::cast<float>(number);
  return (value * term(0) + value * term(1) - term(2)) / term(3);
}

}  // namespace calotype::generators
