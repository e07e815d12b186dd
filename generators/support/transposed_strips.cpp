#include "generators/support/transposed_strips.h"

namespace calotype::generators {

using namespace Halide;

namespace {
constexpr int block_width = 64;
}

Func TransposedStrips::transpose(const Func& image, const Expr& width, int group, bool reused) {
  group_size = group;
  stores_widened = reused;

  // A copy with room after each row, so that no vector reads past the image. The last block
  // overlaps the one before it.
  blocks = RDom(0, block_width, 0,
                select(width < block_width, 0, (width + block_width - 1) / block_width));
  narrow_row = RDom(0, select(width < block_width, width, 0));
  const Expr last_start = width - block_width;
  const Expr start = unsafe_promise_clamped(min(blocks.y * block_width, last_start), 0, last_start);
  padded(x, y) = undef<uint8_t>();
  padded(start + blocks.x, y) = image(start + blocks.x, y);
  padded(narrow_row, y) = image(narrow_row, y);

  quads(x, y) = concat_bits(
      {padded(4 * x, y), padded(4 * x + 1, y), padded(4 * x + 2, y), padded(4 * x + 3, y)});
  const int per_quad = 4 / group;
  const Expr bytes = quads(x / per_quad, y) >> cast<uint32_t>(8 * group * (x % per_quad));
  const Expr pair = (bytes & 0xff) | ((bytes << 8) & 0xff0000);
  columns(k, x, y) = group == 1 ? cast<int32_t>(bytes & 0xff) : extract_bits<int16_t>(pair, 16 * k);
  return columns;
}

Func TransposedStrips::transpose_back(const Func& filtered) {
  const Type type = filtered.type();
  samples_per_word = 32 / type.bits();

  Expr word = cast<uint32_t>(0);
  for (int i = 0; i < samples_per_word; ++i) {
    const Expr bits = reinterpret(UInt(type.bits()), filtered(samples_per_word * x + i, y));
    word = i == 0 ? cast<uint32_t>(bits) : word | (cast<uint32_t>(bits) << (i * type.bits()));
  }
  filtered_words(x, y) = word;
  row_words(x, y) = filtered_words(x, y);
  rows(x, y) =
      extract_bits(type, row_words(x / samples_per_word, y), type.bits() * (x % samples_per_word));
  return rows;
}

Stage TransposedStrips::wide_copy() {
  return padded.update(0);
}

void TransposedStrips::schedule(const LoopLevel& band, int lanes, const Target& target) {
  const Var word("word");
  const Var part("part");
  const auto round_up = TailStrategy::RoundUp;
  constexpr int step_columns = 4;

  rows.compute_at(band)
      .align_bounds(x, lanes * samples_per_word)
      .split(y, each_strip, y, lanes, round_up)
      .split(x, x, word, lanes * samples_per_word, round_up)
      .reorder(word, y, x, each_strip)
      .vectorize(word)
      .unroll(y);
  // Strided stores that together fill a block become one in-register transpose.
  row_words.compute_at(rows, x).store_in(MemoryType::Register).reorder(y, x).vectorize(y).unroll(x);
  filtered_words.compute_at(rows, x)
      .reorder_storage(y, x)
      .split(x, x, word, step_columns / samples_per_word, round_up)
      .reorder(y, word, x)
      .vectorize(y)
      .unroll(word);

  Func transposed_quads = quads.in().reorder_storage(y, x);
  if (stores_widened) {
    const int step = 4 / group_size * lanes;
    columns.compute_at(rows, each_strip)
        .hoist_storage(band)
        .bound(k, 0, group_size)
        .reorder_storage(k, y, x)
        .align_bounds(x, step)
        .split(x, x, word, step, round_up)
        .reorder(k, y, word, x)
        .fuse(k, y, part)
        .vectorize(part)
        .unroll(word);
    transposed_quads.compute_at(columns, x)
        .store_in(MemoryType::Register)
        .bound_extent(x, lanes)
        .split(x, x, word, lanes, round_up)
        .reorder(word, y, x)
        .vectorize(word)
        .unroll(y);
    quads.compute_at(transposed_quads, x);
  } else {
    transposed_quads.compute_at(rows, each_strip)
        .hoist_storage(band)
        .split(x, x, word, lanes, round_up)
        .reorder(word, y, x)
        .vectorize(word)
        .unroll(y);
    quads.compute_at(transposed_quads, x);
  }
  quads.store_in(MemoryType::Register).vectorize(x).unroll(y);

  padded.compute_at(rows, each_strip).hoist_storage(band).align_storage(x, block_width);
  // Halide cannot split a RISC-V vector that is longer than eight registers.
  const int piece = target.arch == Target::RISCV ? 16 : block_width;
  padded.update(0).allow_race_conditions().vectorize(blocks.x, piece);
  padded.update(1).unscheduled();
}

}  // namespace calotype::generators
