#include "generators/jpeg/block_words.h"
#include "generators/support/baking.h"
#include "generators/support/schedule_kind.h"

// Turns a JPEG's coefficients into a half, a quarter or an eighth of its samples a side, exactly as
// libjpeg's reduced inverse DCTs do.
namespace calotype::generators {
namespace {

using namespace Halide;
using namespace calotype::detail;

/// One pass of a reduced transform. A sample's weights for the frequencies 1 to 7 stand here for
/// the first half of the samples; the others mirror them.
struct ReducedPass {
  std::vector<std::array<int, 8>> weights;
  /// The weight of frequency 0 is 2 to this power.
  int bits;
};

ReducedPass reduced_pass(int side) {
  if (side == 4) {
    return {{{0, 20995, 15137, 7373, 0, -4926, -6270, -4176},
             {0, 8697, -15137, -17799, 0, 11893, 6270, -1730}},
            14};
  }
  return {{{0, 29692, 0, -10426, 0, 6967, 0, -5906}}, 15};
}

/// From four words of frequencies to the samples, which are not yet shifted down.
std::vector<Expr> reduce(const ReducedPass& pass, const std::function<Expr(int)>& word, int bias) {
  std::vector<Expr> samples(2 * pass.weights.size());
  const auto bits = [](const Expr& sum) { return reinterpret<uint32_t>(sum); };
  const Expr mean = (bits(dot_halves(word(0), halves(1, 0))) << pass.bits) + bias;
  for (size_t k = 0; k < pass.weights.size(); ++k) {
    const auto term = [&](int pair) {
      const auto [low, high] = paired_frequencies.at(pair);
      const std::array<int, 8>& weights = pass.weights[k];
      return weights.at(low) == 0
                 ? cast<uint32_t>(0)
                 : bits(dot_halves(word(pair), halves(weights.at(low), weights.at(high))));
    };
    samples[k] = mean + term(1) + (term(2) + term(3));
    samples[samples.size() - 1 - k] = mean + term(1) - (term(2) + term(3));
  }
  return samples;
}

/// As JpegBlocks, with one block in each vector lane.
class JpegSmallBlocks : public Generator<JpegSmallBlocks> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  /// "half", "quarter" or "eighth".
  GeneratorParam<std::string> method{"method", "half"};
  VectorWidth vector;

  Input<Buffer<uint32_t, 3>> coefficients{"coefficients"};  // block in the group, word, group
  Input<Buffer<uint32_t, 1>> quantisers{"quantisers"};      // word

  /// A block's samples of one row are the bytes of one number.
  Output<Buffer<void, 2>> pixels{"pixels"};      // block, row
  Output<Buffer<uint32_t, 1>> excess{"excess"};  // block in the group

  void configure() { pixels.set_type(UInt(8 * side())); }

  void generate() {
    const auto dequantised = [&](const Expr& block, const Expr& word, const Expr& group) {
      return multiply_halves(coefficients(block, word, group), quantisers(word));
    };
    const auto word_at = [&](int word) {
      return dequantised(b % blocks_per_group, word, b / blocks_per_group);
    };
    const auto byte = [](const Expr& sum, int shift) {
      return cast<uint32_t>(clamp(reinterpret<int32_t>(sum) >> shift, 0, 255));
    };
    define_excess(excess, b, coefficients.dim(2).extent(), dequantised);
    if (side() == 1) {
      pixels(b, y) = cast<uint8_t>(byte(dot_halves(word_at(0), halves(1, 0)) + 4 + (128 << 3), 3));
      return;
    }
    const ReducedPass pass = reduced_pass(side());
    const int first_shift = pass.bits - 2;
    const int second_shift = pass.bits + 5;
    const auto down = [&](int column) {
      return reduce(
          pass, [&](int word) { return word_at(4 * column + word); }, 1 << (first_shift - 1));
    };
    std::vector<Expr> pairs;
    pairs.reserve(paired_frequencies.size());
    for (const auto [low, high] : paired_frequencies) {
      // No sample depends on frequency 4.
      pairs.push_back(
          join_halves(mux(y, down(low)), mux(y, down(high == 4 ? low : high)), first_shift));
    }
    between(b, y, pair) = mux(pair, pairs);
    Expr row = cast<uint32_t>(0);
    int place = 0;
    for (const Expr& sum :
         reduce(pass, [&](int word) { return between(b, y, word); }, 257 << (second_shift - 1))) {
      row = row | byte(sum, second_shift) << (8 * place++);
    }
    pixels(b, y) = cast(UInt(8 * side()), row);
  }

  void schedule() {
    describe_blocks(coefficients, quantisers, excess);
    pixels.dim(0)
        .set_bounds(0, blocks_per_group * coefficients.dim(2).extent())
        .dim(1)
        .set_bounds(0, side());
    const int lanes = vector.lanes(Int(32), get_target());
    const Var lane("lane");
    pixels.split(b, b, lane, lanes, TailStrategy::RoundUp)
        .reorder(lane, y, b)
        .vectorize(lane)
        .unroll(y);
    if (side() > 1) {
      between.compute_at(pixels, b)
          .store_in(MemoryType::Register)
          .bound_extent(b, lanes)
          .vectorize(b)
          .unroll(y)
          .unroll(pair);
    }
    excess.vectorize(b).update().vectorize(b, lanes);
    lower_half_words(get_pipeline());
  }

 private:
  [[nodiscard]] int side() const {
    return std::map<std::string, int>{{"half", 4}, {"quarter", 2}, {"eighth", 1}}.at(
        method.value());
  }

  Var b{"b"}, y{"y"}, pair{"pair"};
  Func between{"between"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::JpegSmallBlocks, jpeg_small_blocks)
