#pragma once

#include <Halide.h>

#include "generators/support/half_words.h"
#include "runtime/portable/jpeg_layout.h"

// What the inverse DCTs of all sizes share.
namespace calotype::generators {

/// Defines `excess`, for each block of a group: not all 0 if a block is so extreme that 16 bits may
/// overflow. No picture has such a block, and libjpeg-turbo's pixels for it depend on the CPU.
template <typename Output, typename Dequantised>
void define_excess(Output& excess, const Halide::Var& block, const Halide::Expr& groups,
                   const Dequantised& dequantised) {
  using namespace Halide;
  // The transform keeps a block's energy, so a limit on that bounds every value on the way.
  constexpr int energy_bits = 22;
  constexpr int most_energy = 2000 * 2000;
  const RDom each_group(0, groups);
  Expr energy = cast<uint32_t>((1 << energy_bits) - most_energy);
  Expr any_term = cast<uint32_t>(0);
  for (int word = 0; word < detail::words_per_block; ++word) {
    const Expr both = dequantised(block, word, each_group);
    const Expr term = reinterpret<uint32_t>(dot_halves(both, both));
    energy += term;
    any_term = any_term | term;
  }
  excess(block) = cast<uint32_t>(0);
  excess(block) = excess(block) | ((energy | any_term) >> energy_bits);
}

template <typename Coefficients, typename Quantisers, typename Excess>
void describe_blocks(Coefficients& coefficients, Quantisers& quantisers, Excess& excess) {
  using namespace detail;
  coefficients.dim(0).set_bounds(0, blocks_per_group);
  coefficients.dim(1).set_bounds(0, words_per_block).set_stride(blocks_per_group);
  coefficients.dim(2).set_min(0).set_stride(blocks_per_group * words_per_block);
  coefficients.set_host_alignment(64);
  quantisers.dim(0).set_bounds(0, words_per_block);
  excess.set_host_alignment(64).dim(0).set_bounds(0, blocks_per_group);
}

}  // namespace calotype::generators
