// The horizontal pass of the filters that sum weighted taps.

#include <algorithm>

#include "runtime/portable/lanes/vectors.h"

namespace calotype::detail::lanes {
namespace {

CALOTYPE_VECTOR_STEP Floats as_floats(Words words) {
  return reinterpret_cast<Floats>(words);
}

CALOTYPE_VECTOR_STEP Words as_words(Floats floats) {
  return reinterpret_cast<Words>(floats);
}

CALOTYPE_VECTOR_STEP Words clamped(Words words, int32_t most) {
  const Words positive = words < 0 ? 0 : words;
  return positive > most ? most : positive;
}

/// One vector's sums. The rules are those of generators/resize/resize_arithmetic.cpp.
template <Sums Kind>
struct Total {
  static constexpr int parts = Kind == Sums::pillow ? 2 : 1;
  /// Of a finished sum. Pillow's bytes stay words, which the vertical pass multiplies sooner.
  static constexpr int size = Kind == Sums::linear ? 2 : 4;

  Words low = {};
  Words high = {};

  template <bool IsFirst>
  CALOTYPE_VECTOR_STEP void add(Words samples, const Words* weights) {
    const Words weight = weights[0];
    if constexpr (taps_per_step(Kind) == 2) {
      low += multiply_pairs(samples, weight);
      if constexpr (Kind == Sums::pillow) {
        high += multiply_pairs(samples, weights[1]);
      }
    } else {
      // A tap without weight must not spread a NaN.
      const Floats values = Kind == Sums::real_f32 ? as_floats(without(samples, weight == 0))
                                                   : __builtin_convertvector(samples, Floats);
      const Floats product = values * as_floats(weight);
      low = as_words(IsFirst ? product : as_floats(low) + product);
    }
  }

  [[nodiscard]] CALOTYPE_VECTOR_STEP Words finished(Words shift, bool rounds_between) const {
    if constexpr (Kind == Sums::linear) {
      return low >> 4;
    } else if constexpr (Kind == Sums::wide) {
      return (low + ((1 << shift) >> 1)) >> shift;
    } else if constexpr (Kind == Sums::pillow) {
      return clamped((high * 256 + low + (1 << 21)) >> 22, 255);
    } else if constexpr (Kind == Sums::blocks) {
      return as_words(__builtin_convertvector(low, Floats));
    } else if (Kind == Sums::real_u16 && rounds_between) {
      const Words whole = __builtin_convertvector(as_floats(low) + 0.5F, Words);
      return as_words(__builtin_convertvector(clamped(whole, 65535), Floats));
    }
    return low;
  }
};

/// The vertical pass over two rows, by the same rules.
template <Sums Kind>
struct Blend {
  static constexpr int size = Kind == Sums::real_f32 ? 4 : Total<Kind>::size / 2;

  Words upper_weight;
  Words lower_weight;

  [[nodiscard]] CALOTYPE_VECTOR_STEP Words of(Words upper, Words lower) const {
    if constexpr (Kind == Sums::linear) {
      return (high_product(upper, upper_weight) + high_product(lower, lower_weight) + 2) >> 2;
    } else if constexpr (Kind == Sums::real_u16) {
      const Floats sum =
          as_floats(upper) * as_floats(upper_weight) + as_floats(lower) * as_floats(lower_weight);
      return __builtin_convertvector(sum + 0.5F, Words);
    } else {
      // The sum starts at 0, which decides the sign of a zero.
      return as_words(0.0F +
                      as_floats(without(upper, upper_weight == 0)) * as_floats(upper_weight) +
                      as_floats(without(lower, lower_weight == 0)) * as_floats(lower_weight));
    }
  }
};

/// As store_narrowed(), but it writes no more than `room` bytes.
template <int Size, int Outputs>
CALOTYPE_VECTOR_STEP void store_within(uint8_t* to, ptrdiff_t room, Words words) {
  if (room >= ptrdiff_t{vector_words} * Size) [[likely]] {
    store_narrowed<Size, Outputs>(to, words);
    return;
  }
  std::array<uint8_t, vector_bytes> last;
  store_narrowed<Size, Outputs>(last.data(), words);
  std::copy_n(last.begin(), room, to);
}

template <Sums Kind, int Windows, bool InOrder>
class VectorFilter {
 public:
  CALOTYPE_VECTOR_STEP VectorFilter(const int32_t* starts, const Vector* indices, Words next_step) {
    for (ptrdiff_t window = 0; window < Windows; ++window) {
      std::copy_n(starts + window * lanes_per_vector, lanes_per_vector, starts_[window].begin());
      indices_[window] = load(indices + window);
    }
    second_ = indices_[0] + next_step;
  }

  /// Adds the first `Steps` steps of the windows at `row`.
  template <int Steps, bool IsFirst>
  CALOTYPE_VECTOR_STEP void add(Total<Kind>& total, const uint8_t* row,
                                const Words* weights) const {
    std::array<Words, std::max(Windows, Steps)> picked;
    for (ptrdiff_t window = 0; window < Windows; ++window) {
      const Words loaded = load_windows(row, starts_[window]);
      picked[window] = InOrder ? loaded : shuffle(loaded, indices_[window]);
      if constexpr (Steps > Windows) {
        picked[1] = shuffle(loaded, second_);
      }
    }
    // From a vector for each window to a vector for each step.
    if constexpr (Windows == 4) {
      picked = {
          interleave<4, false>(picked[0], picked[1]), interleave<4, false>(picked[2], picked[3]),
          interleave<4, true>(picked[0], picked[1]), interleave<4, true>(picked[2], picked[3])};
    }
    for (int k = 0; k + 1 < Windows; k += 2) {
      const Words first = picked[k];
      picked[k] = interleave<8, false>(first, picked[k + 1]);
      picked[k + 1] = interleave<8, true>(first, picked[k + 1]);
    }
    total.template add<IsFirst>(picked[0], weights);
    for (ptrdiff_t step = 1; step < Steps; ++step) {
      total.template add<false>(picked[step], weights + step * Total<Kind>::parts);
    }
  }

 private:
  std::array<Starts, Windows> starts_;
  std::array<Words, Windows> indices_;
  /// For a lone window's second step.
  Words second_;
};

/// Loads the next vectors of a table, and moves past them.
template <int Count>
CALOTYPE_VECTOR_STEP std::array<Words, Count> take(const Vector*& next) {
  std::array<Words, Count> taken;
#pragma GCC unroll 8
  for (Words& words : taken) {
    words = Count <= 4 ? in_register(load(next++)) : load(next++);
  }
  return taken;
}

CALOTYPE_VECTOR_STEP void prefetch(const Rows& rows, const int32_t* starts) {
  for (int lane = 0; lane < lanes_per_vector; ++lane) {
    for (const uint8_t* row : rows.from) {
      __builtin_prefetch(row + starts[lane]);
    }
  }
}

/// `Steps` is tables.steps, or 0 for any multiple of `Round`. A window of floats that serves one
/// pixel is `InOrder` without a shuffle.
template <Sums Kind, int Windows, int Round, int Outputs, int Steps, bool Fused,
          bool InOrder = Kind == Sums::real_f32 && (Windows == 4 || Outputs == 3)>
CALOTYPE_VECTOR_CODE void filter_rows(const Tables& tables, const Rows& given) {
  constexpr int per_round = Steps == 0 ? Round : std::min(Steps, Round);
  constexpr int round_weights = per_round * Total<Kind>::parts;
  constexpr int size = Fused ? Blend<Kind>::size : Total<Kind>::size;
  constexpr ptrdiff_t vector_output = ptrdiff_t{lanes_per_vector} * Outputs * size;
  // Copies, since a store of bytes might change anything that a reference reaches.
  const Rows rows = given;
  const ptrdiff_t advance = tables.advance;
  const ptrdiff_t rounds = (Steps == 0 ? tables.steps : Steps) / per_round;
  const Words shift = Words{} + tables.between_shift;
  const Words next_step = Words{} + static_cast<int32_t>(tables.next_step);
  const bool rounds_between = tables.rounds_between;
  const bool looks_ahead = tables.looks_ahead;
  const int32_t* starts = tables.starts.data();
  const Vector* indices = tables.indices.data();
  const Vector* weights = tables.weights.data();
  for (ptrdiff_t at = 0, end = tables.vectors * vector_output; at < end; at += vector_output) {
    const VectorFilter<Kind, Windows, InOrder> filter(starts, indices, next_step);
    if (Windows == 1 && looks_ahead) {
      prefetch(rows, starts + ptrdiff_t{vectors_ahead} * lanes_per_vector);
    }
    starts += ptrdiff_t{Windows} * lanes_per_vector;
    indices += Windows;
    std::array<Total<Kind>, row_count> totals;
    std::array held = take<round_weights>(weights);
#pragma GCC unroll 4
    for (int k = 0; k < row_count; ++k) {
      filter.template add<per_round, true>(totals[k], rows.from[k], held.data());
    }
    for (ptrdiff_t round = 1; round < rounds; ++round) {
      held = take<round_weights>(weights);
#pragma GCC unroll 4
      for (int k = 0; k < row_count; ++k) {
        filter.template add<per_round, false>(totals[k], rows.from[k] + round * advance,
                                              held.data());
      }
    }
    if constexpr (Fused) {
#pragma GCC unroll 2
      for (int k = 0; k < row_count; k += 2) {
        const Blend<Kind> blend{Words{} + rows.weights[k], Words{} + rows.weights[k + 1]};
        store_within<size, Outputs>(rows.to[k / 2] + at, rows.output_bytes - at,
                                    blend.of(totals[k].finished(shift, rounds_between),
                                             totals[k + 1].finished(shift, rounds_between)));
      }
    } else {
#pragma GCC unroll 4
      for (int k = 0; k < row_count; ++k) {
        store_narrowed<size, Outputs>(rows.to[k] + at, totals[k].finished(shift, rounds_between));
      }
    }
  }
}

template <Sums Kind, int Steps, bool Fused = false>
RowFilter filter_for_layout(const Tables& tables) {
  if (tables.windows > 1) {
    return tables.windows == 2 ? filter_rows<Kind, 2, 2, 4, Steps, Fused>
                               : filter_rows<Kind, 4, 4, 4, Steps, Fused>;
  }
  if constexpr (Kind == Sums::real_f32) {
    if (tables.pixel_bytes == lane_bytes) {
      return filter_rows<Kind, 1, 1, 4, Steps, Fused, true>;
    }
  }
  if constexpr (Steps != 1) {
    if (tables.round == 2) {
      return tables.outputs == 3 ? filter_rows<Kind, 1, 2, 3, Steps, Fused>
                                 : filter_rows<Kind, 1, 2, 4, Steps, Fused>;
    }
  }
  return tables.outputs == 3 ? filter_rows<Kind, 1, 1, 3, Steps, Fused>
                             : filter_rows<Kind, 1, 1, 4, Steps, Fused>;
}

template <Sums Kind>
RowFilter filter_for_steps(const Tables& tables) {
  if (tables.steps == 1) {
    return filter_for_layout<Kind, 1>(tables);
  }
  return tables.steps == 2 ? filter_for_layout<Kind, 2>(tables)
                           : filter_for_layout<Kind, 0>(tables);
}

}  // namespace

RowFilter summing_filter(const Tables& tables) {
  return std::array{filter_for_layout<Sums::linear, 1>, filter_for_steps<Sums::wide>,
                    filter_for_steps<Sums::pillow>,     filter_for_steps<Sums::blocks>,
                    filter_for_steps<Sums::area>,       filter_for_steps<Sums::real_u16>,
                    filter_for_steps<Sums::real_f32>}
      .at(static_cast<size_t>(tables.sums))(tables);
}

RowFilter fused_filter(const Tables& tables) {
  if (tables.sums == Sums::linear) {
    return filter_for_layout<Sums::linear, 1, true>(tables);
  }
  return tables.sums == Sums::real_u16 ? filter_for_layout<Sums::real_u16, 2, true>(tables)
                                       : filter_for_layout<Sums::real_f32, 2, true>(tables);
}

}  // namespace calotype::detail::lanes
