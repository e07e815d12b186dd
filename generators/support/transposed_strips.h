#pragma once

#include <Halide.h>

#include <utility>

namespace calotype::generators {

/// The data layout that lets a horizontal filter run on vectors.
///
/// Along a row every output reads from another offset, and Halide has no data-dependent shuffle.
/// Down a column all outputs share their offsets and weights. So a strip of rows is transposed,
/// filtered with one row in each vector lane, and transposed back.
///
/// Both wrappers are identities, like Func::in(). They differ from it in moving 32-bit words that
/// hold several samples, which needs far fewer shuffles than moving bytes.
class TransposedStrips {
 public:
  /// The variables of the wrapped Funcs.
  TransposedStrips(Halide::Var column, Halide::Var row) : x(std::move(column)), y(std::move(row)) {}

  /// Wraps 8-bit `image(x, y)` as `(k, x, y) -> image(group * x + k, y)`, widened so that a group
  /// of 1 or 2 samples fills a word. Columns from `width` on are unspecified. If the filter reads
  /// columns more than once (`reused`) they are stored widened, and otherwise widened as it reads.
  Halide::Func transpose(const Halide::Func& image, const Halide::Expr& width, int group,
                         bool reused);

  /// Wraps the filter's result, which has samples of 8, 16 or 32 bits.
  Halide::Func transpose_back(const Halide::Func& filtered);

  /// Computes whole strips of `lanes` rows at `band`.
  void schedule(const Halide::LoopLevel& band, int lanes, const Halide::Target& target);

  /// The stage that copies most of the wrapped image, for specialising on its layout.
  Halide::Stage wide_copy();

  /// Where one strip of the wrapped image is read.
  [[nodiscard]] Halide::LoopLevel strip() const { return {rows, each_strip}; }

  /// Where the filter belongs: it is asked for a few columns of one strip at a time.
  [[nodiscard]] Halide::LoopLevel step() const { return {filtered_words, x}; }

 private:
  Halide::Var x, y, k{"k"}, each_strip{"strip"};
  Halide::RDom blocks, narrow_row;
  int group_size = 1;
  bool stores_widened = true;
  int samples_per_word = 1;

  Halide::Func padded{"padded"};
  Halide::Func quads{"quads"};
  Halide::Func columns{"columns"};
  Halide::Func filtered_words{"filtered_words"};
  Halide::Func row_words{"row_words"};
  Halide::Func rows{"rows"};
};

}  // namespace calotype::generators
