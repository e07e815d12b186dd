#include "generators/jpeg/block_words.h"
#include "generators/support/baking.h"
#include "generators/support/half_words.h"
#include "generators/support/schedule_kind.h"
#include "runtime/portable/jpeg_layout.h"

// Turns a JPEG's coefficients into samples, exactly as libjpeg's inverse DCT does.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace calotype::detail;

/// [sample][frequency], for the first four samples; the others mirror them. libjpeg's exact
/// transform factors these products, and rounds each factor to 13 bits. Multiplied out again they
/// give its very sums, and differ by a unit or two from rounded cosines.
constexpr std::array<std::array<int, 8>, 4> basis = {{
    {8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
    {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
    {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
    {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363},
}};

/// One pass of the inverse DCT, from four words of frequencies to eight samples.
std::vector<Expr> transform(const std::function<Expr(int)>& word, int bias) {
  std::vector<Expr> samples(8);
  for (int k = 0; k < 4; ++k) {
    const auto term = [&](int pair) {
      const auto [low, high] = paired_frequencies.at(pair);
      return dot_halves(word(pair), halves(basis.at(k).at(low), basis.at(k).at(high)));
    };
    // Unsigned sums may wrap, and Halide leaves their order alone.
    const auto bits = [](const Expr& sum) { return reinterpret<uint32_t>(sum); };
    const Expr even = bits(term(0) + bias) + bits(term(1));
    const Expr odd = bits(term(2)) + bits(term(3));
    samples[k] = even + odd;
    samples[7 - k] = even - odd;
  }
  return samples;
}

/// Dequantises a row of JPEG blocks and turns it into pixels, with one block in each vector lane.
/// runtime/portable/jpeg_layout.h describes the coefficients.
class JpegBlocks : public Generator<JpegBlocks> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;

  Input<Buffer<uint32_t, 3>> coefficients{"coefficients"};  // block in the group, word, group
  Input<Buffer<uint32_t, 1>> quantisers{"quantisers"};      // word
  /// Which of the eight rows to make.
  Input<Buffer<uint8_t, 1>> rows{"rows"};
  Output<Buffer<uint32_t, 3>> pixels{"pixels"};  // left or right four, block, row
  Output<Buffer<uint32_t, 1>> excess{"excess"};  // block in the group

  void generate() {
    const auto dequantised = [&](const Expr& block, const Expr& word, const Expr& group) {
      return multiply_halves(coefficients(block, word, group), quantisers(word));
    };

    const auto down = [&](int half) {
      const auto column_of = [&](int k) { return Expr(paired_frequencies.at(k).at(half)); };
      const Expr column = mux(pair, {column_of(0), column_of(1), column_of(2), column_of(3)});
      return transform(
          [&](int word) {
            return dequantised(b % blocks_per_group, 4 * column + word, b / blocks_per_group);
          },
          1 << 10);
    };
    between(b, y, pair) = join_halves(mux(y, down(0)), mux(y, down(1)), 11);

    const auto row = [&](const Expr& k) {
      return unsafe_promise_clamped(cast<int>(rows(k)), 0, 7);
    };
    const std::vector<Expr> across =
        transform([&](int word) { return between(b, row(y), word); }, (1 << 17) + (128 << 18));
    const auto four_from = [&](int x) {
      return quarters_as_bytes(join_halves(across[x], across[x + 2], 16),
                               join_halves(across[x + 1], across[x + 3], 16));
    };
    fours(b, side, y) = mux(side, {four_from(0), four_from(4)});

    each_row = RDom(rows);
    pixels(side, b, y) = undef<uint32_t>();
    pixels(side, b, row(each_row)) = fours(b, side, each_row);

    define_excess(excess, b, coefficients.dim(2).extent(), dequantised);
  }

  void schedule() {
    describe_blocks(coefficients, quantisers, excess);
    pixels.dim(0).set_bounds(0, 2).dim(2).set_bounds(0, 8);
    pixels.dim(1).set_bounds(0, blocks_per_group * coefficients.dim(2).extent()).set_stride(2);

    const int lanes = vector.lanes(Int(32), get_target());
    const Var lane("lane");
    pixels.update()
        .split(b, b, lane, lanes, TailStrategy::RoundUp)
        .reorder(lane, side, each_row, b)
        .vectorize(lane)
        .unroll(side);
    fours.compute_at(pixels, each_row.x).store_in(MemoryType::Register).vectorize(b).unroll(side);
    between.compute_at(pixels, b)
        .store_in(MemoryType::Stack)
        .bound_extent(b, lanes)
        .bound(y, 0, 8)
        .vectorize(b)
        .unroll(y)
        .unroll(pair);
    excess.vectorize(b).update().vectorize(b, lanes);
    lower_half_words(get_pipeline());
  }

 private:
  Var b{"b"}, y{"y"}, pair{"pair"}, side{"side"};
  RDom each_row;
  Func between{"between"}, fours{"fours"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::JpegBlocks, jpeg_blocks)
