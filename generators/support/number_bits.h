#pragma once

#include <Halide.h>

// Converts between the element types, given as unsigned words, to the same bits as the CPU does.
// It uses no doubles, since some GPUs have none and most have slow ones. A `kind` is one of
// runtime/portable/device_codes.h, known at run time.
namespace calotype::generators {

/// `bits` are a float's of 16, 32 or 64 bits.
Halide::Expr from_float(const Halide::Expr& bits, Halide::Type to, const Halide::Expr& kind);

/// `integer` is signed or unsigned.
Halide::Expr from_integer(const Halide::Expr& integer, Halide::Type to, const Halide::Expr& kind);

}  // namespace calotype::generators
