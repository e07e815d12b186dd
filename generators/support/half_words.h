#pragma once

#include <Halide.h>

// Arithmetic on 32-bit words that each hold two signed 16-bit halves.
//
// Halide widens and narrows across a whole vector, which costs shuffles. Here a value never leaves
// its word, so each operation is one to four instructions. A pipeline that uses them needs
// lower_half_words().
namespace calotype::generators {

Halide::Expr halves(int low, int high);

/// Bits `shift` to `shift + 15` of each of two 32-bit integers.
Halide::Expr join_halves(const Halide::Expr& low, const Halide::Expr& high, int shift);

/// Half by half, keeping 16 bits of each product.
Halide::Expr multiply_halves(const Halide::Expr& a, const Halide::Expr& b);

/// The sum of the two products, as an int32.
Halide::Expr dot_halves(const Halide::Expr& a, const Halide::Expr& b);

/// Each half is divided by four and clamped to a byte. Those of `a` become bytes 0 and 2 of a word,
/// and those of `b` bytes 1 and 3.
Halide::Expr quarters_as_bytes(const Halide::Expr& a, const Halide::Expr& b);

void lower_half_words(Halide::Pipeline pipeline);

}  // namespace calotype::generators
