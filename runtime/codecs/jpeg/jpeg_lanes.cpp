#include "runtime/codecs/jpeg/jpeg_lanes.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace calotype::detail {

bool LaneCodes::build(std::span<const BlockCodes> mcu) {
  std::vector<const SymbolTable*> tables;
  size_t used = 0;
  for (size_t state = 0; state < 2 * mcu.size(); ++state) {
    const bool is_ac = state % 2 == 1;
    const SymbolTable& codes = *(is_ac ? mcu[state / 2].ac : mcu[state / 2].dc);
    const size_t number = std::ranges::find(tables, &codes) - tables.begin();
    const auto limit = [&](int length) { return codes.limit(length) << (16 - length); };
    table[state] = number;
    state_after_block[state] = (state / 2 + 1) % mcu.size() * 2;
    for (int quarter = 0; quarter < 4; ++quarter) {
      coarse_limits[quarter][state] = limit(4 * quarter + 4);
    }
    if (number < tables.size()) {
      continue;
    }
    if (number == 4 || used + codes.symbols().size() > symbols.size()) {
      return false;
    }
    tables.push_back(&codes);
    for (int length = 1; length <= 16; ++length) {
      const size_t quarter = number + (length - 1) / 4 * size_t{4};
      const size_t within = (length - 1) % 4;
      if (within < 3) {
        fine_limits[within][quarter] = limit(length);
      }
      lengths[quarter + 16 * within] = length;
      offsets[quarter + 16 * within] = used + codes.offset(length);
    }
    for (const uint8_t symbol : codes.symbols()) {
      symbols[used++] = is_ac && Symbol{0, symbol}.ends_block() ? 0 : symbol;
    }
  }
  return true;
}

#ifdef __x86_64__

#define CALOTYPE_LANE_CODE \
  [[gnu::target("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")]]
#define CALOTYPE_LANE_STEP CALOTYPE_LANE_CODE [[gnu::always_inline]] inline

// GCC 12 takes the undefined vectors in its own intrinsics for a mistake.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

// NOLINTBEGIN(portability-simd-intrinsics)
namespace {

/// __m512i without the attribute that a template would drop.
using Vector = long long __attribute__((vector_size(64)));  // NOLINT(*-runtime-int)
template <size_t Count>
using Vectors = std::array<Vector, Count>;

/// Lanes have 16 bits. A step is one long chain, so the vectors take turns.
constexpr int vector_lanes = 32;
constexpr int vector_count = lane_count / vector_lanes;

/// A lane that has used up its bits waits for the next refill.
constexpr int steps_per_refill = 8;
constexpr int refilled_bits = 57;

/// A step's *mark* is its symbol's place, with the symbol's first bit within the round above it.
constexpr int steps_per_round = vector_lanes;
constexpr int waiting_mark = 0x40;

/// With fewer lanes at work, one symbol at a time is quicker.
constexpr int least_busy_lanes = 8;

CALOTYPE_LANE_STEP Vector words(int each) {
  return _mm512_set1_epi16(static_cast<int16_t>(each));
}

CALOTYPE_LANE_STEP Vector vector_at(const void* from) {
  return _mm512_loadu_si512(from);
}

CALOTYPE_LANE_STEP Vector look_up(const LaneCodes::Words& table, Vector index) {
  return _mm512_permutexvar_epi16(index, vector_at(table.data()));
}

CALOTYPE_LANE_STEP Vector look_up(const std::array<uint16_t, 64>& table, Vector index) {
  return _mm512_permutex2var_epi16(vector_at(table.data()), index, vector_at(&table[32]));
}

CALOTYPE_LANE_STEP Vector look_up(const std::array<uint8_t, 384>& table, Vector index) {
  Vectors<3> thirds;
#pragma GCC unroll 3
  for (size_t k = 0; k < thirds.size(); ++k) {
    thirds[k] = _mm512_maskz_permutex2var_epi8(0x5555555555555555, vector_at(&table[128 * k]),
                                               index, vector_at(&table[128 * k + 64]));
  }
  const Vector low =
      _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, words(128)), thirds[0], thirds[1]);
  return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, words(256)), low, thirds[2]);
}

/// `base`, plus `each` for every one of three rising limits that the bits reach.
CALOTYPE_LANE_STEP Vector add_for_limits(Vector base, int each, Vector bits,
                                         const LaneCodes::Words* limits, Vector index) {
#pragma GCC unroll 3
  for (int k = 0; k < 3; ++k) {
    const __mmask32 reaches = _mm512_cmpge_epu16_mask(bits, look_up(limits[k], index));
    base = _mm512_mask_add_epi16(base, reaches, base, words(each));
  }
  return base;
}

/// Of a square of 16-bit or 32-bit elements: first within each tile of 16 bytes, then the tiles.
template <size_t Side>
CALOTYPE_LANE_STEP void transpose(Vectors<Side>& rows) {
  constexpr size_t tile = Side / 4;
#pragma GCC unroll 4
  for (size_t top = 0; top < Side; top += tile) {
#pragma GCC unroll 3
    for (size_t done = 1; done < tile; done *= 2) {
      Vectors<tile> mixed;
#pragma GCC unroll 4
      for (size_t k = 0; k < tile / 2; ++k) {
        const Vector a = rows[top + k];
        const Vector b = rows[top + k + tile / 2];
        mixed[2 * k] = tile == 8 ? _mm512_unpacklo_epi16(a, b) : _mm512_unpacklo_epi32(a, b);
        mixed[2 * k + 1] = tile == 8 ? _mm512_unpackhi_epi16(a, b) : _mm512_unpackhi_epi32(a, b);
      }
#pragma GCC unroll 8
      for (size_t k = 0; k < tile; ++k) {
        rows[top + k] = mixed[k];
      }
    }
  }
#pragma GCC unroll 8
  for (size_t k = 0; k < tile; ++k) {
    const Vector even_upper = _mm512_shuffle_i32x4(rows[k], rows[k + tile], 0x88);
    const Vector odd_upper = _mm512_shuffle_i32x4(rows[k], rows[k + tile], 0xdd);
    const Vector even_lower = _mm512_shuffle_i32x4(rows[k + 2 * tile], rows[k + 3 * tile], 0x88);
    const Vector odd_lower = _mm512_shuffle_i32x4(rows[k + 2 * tile], rows[k + 3 * tile], 0xdd);
    rows[k] = _mm512_shuffle_i32x4(even_upper, even_lower, 0x88);
    rows[k + tile] = _mm512_shuffle_i32x4(odd_upper, odd_lower, 0x88);
    rows[k + 2 * tile] = _mm512_shuffle_i32x4(even_upper, even_lower, 0xdd);
    rows[k + 3 * tile] = _mm512_shuffle_i32x4(odd_upper, odd_lower, 0xdd);
  }
}

template <typename Element, typename Make>
consteval auto vector_of(Make make) {
  std::array<Element, 64 / sizeof(Element)> elements{};
  for (size_t k = 0; k < elements.size(); ++k) {
    elements.at(k) = static_cast<Element>(make(k));
  }
  return elements;
}

/// Where 32 lanes stand.
struct Progress {
  Vector state;
  /// The block's first place that has no value yet.
  Vector place;
  /// From the lane's start.
  Vector bit;
};

/// 32 lanes between two refills. A lane that runs out of bits goes on with nonsense, which keeps
/// that test off the chain, and `sure` has what it knew until then.
struct Stretch {
  /// The next 64 bits, with the first 16 first.
  Vectors<4> window;
  Progress now;
  Progress sure;
  Vector last_bit;
};

CALOTYPE_LANE_STEP void refill(Stretch& lanes, std::span<const uint8_t> scan,
                               const uint32_t* starts) {
  static constexpr auto reversed = vector_of<uint8_t>([](size_t k) { return k ^ 7; });
  // Of 16 lanes: the first words and then the second, or the third and then the fourth.
  static constexpr auto early =
      vector_of<uint16_t>([](size_t k) { return k % 16 * 4 + 3 - k / 16; });
  static constexpr auto late =
      vector_of<uint16_t>([](size_t k) { return k % 16 * 4 + 1 - k / 16; });
  alignas(64) LaneCodes::Words bits;
  _mm512_store_si512(bits.data(), lanes.sure.bit);
  Vectors<4> eights;
#pragma GCC unroll 4
  for (size_t k = 0; k < eights.size(); ++k) {
    const __m256i bit = _mm256_cvtepu16_epi32(_mm_loadu_epi16(&bits[8 * k]));
    const __m256i byte = _mm256_min_epu32(
        _mm256_add_epi32(_mm256_loadu_epi32(starts + 8 * k), _mm256_srli_epi32(bit, 3)),
        _mm256_set1_epi32(static_cast<int>(scan.size())));
    const Vector stored = _mm512_i32gather_epi64(byte, scan.data(), 1);
    eights[k] = _mm512_sllv_epi64(_mm512_shuffle_epi8(stored, vector_at(reversed.data())),
                                  _mm512_cvtepu32_epi64(bit) & 7);
  }
#pragma GCC unroll 2
  for (size_t k = 0; k < 4; k += 2) {
    const Vector order = vector_at(k == 0 ? early.data() : late.data());
    const Vector left = _mm512_permutex2var_epi16(eights[0], order, eights[1]);
    const Vector right = _mm512_permutex2var_epi16(eights[2], order, eights[3]);
    lanes.window[k] = _mm512_shuffle_i32x4(left, right, 0x44);
    lanes.window[k + 1] = _mm512_shuffle_i32x4(left, right, 0xee);
  }
  lanes.now = lanes.sure;
  lanes.last_bit = _mm512_add_epi16(lanes.sure.bit, words(refilled_bits));
}

/// Drops up to 31 bits, and returns the last 16 of them.
CALOTYPE_LANE_STEP Vector take_bits(Vectors<4>& window, Vector count) {
  const __mmask32 whole_word = _mm512_test_epi16_mask(count, words(16));
  const Vector before = _mm512_maskz_mov_epi16(whole_word, window[0]);
  Vectors<4> moved;
#pragma GCC unroll 4
  for (size_t k = 0; k < 4; ++k) {
    moved[k] = k < 3 ? _mm512_mask_mov_epi16(window[k], whole_word, window[k + 1]) : window[k];
  }
#pragma GCC unroll 4
  for (size_t k = 0; k < 4; ++k) {
    window[k] = _mm512_shldv_epi16(moved[k], moved[std::min<size_t>(k + 1, 3)], count);
  }
  return _mm512_shldv_epi16(before, moved[0], count);
}

/// Decodes one symbol in each lane.
CALOTYPE_LANE_STEP void step(Stretch& lanes, const LaneCodes& codes, Vector& value, Vector& mark) {
  const auto [state, next_place, first_bit] = lanes.now;
  const Vector bits = lanes.window[0];

  // Codes rise with their length, so two rounds of comparing find the length.
  const Vector quarter =
      add_for_limits(look_up(codes.table, state), 4, bits, codes.coarse_limits.data(), state);
  const Vector kind = add_for_limits(quarter, 16, bits, codes.fine_limits.data(), quarter);
  const Vector length = look_up(codes.lengths, kind);
  const Vector code = _mm512_srlv_epi16(bits, _mm512_sub_epi16(words(16), length));
  const Vector symbol =
      look_up(codes.symbols, _mm512_add_epi16(code, look_up(codes.offsets, kind)));

  const Vector size = symbol & words(15);
  const Vector count = _mm512_add_epi16(length, size);
  const Vector size_mask = ~_mm512_sllv_epi16(words(-1), size);
  const Vector stored = take_bits(lanes.window, count) & size_mask;
  const __mmask32 is_negative = _mm512_cmple_epu16_mask(stored, _mm512_srli_epi16(size_mask, 1));
  value = _mm512_mask_sub_epi16(stored, is_negative, stored, size_mask);

  // The end of a block counts as a zero in its last place.
  const __mmask32 is_ac = _mm512_test_epi16_mask(state, words(1));
  const Vector place =
      _mm512_mask_mov_epi16(_mm512_maskz_add_epi16(is_ac, next_place, _mm512_srli_epi16(symbol, 4)),
                            _mm512_mask_testn_epi16_mask(is_ac, symbol, symbol), words(63));
  const __mmask32 goes_on = _mm512_cmplt_epu16_mask(place, words(63));
  lanes.now = {
      _mm512_mask_mov_epi16(look_up(codes.state_after_block, state), goes_on, state | words(1)),
      _mm512_maskz_add_epi16(goes_on, place, words(1)), _mm512_add_epi16(first_bit, count)};

  const __mmask32 is_sure = _mm512_cmple_epu16_mask(lanes.now.bit, lanes.last_bit);
  lanes.sure = {_mm512_mask_mov_epi16(lanes.sure.state, is_sure, lanes.now.state),
                _mm512_mask_mov_epi16(lanes.sure.place, is_sure, lanes.now.place),
                _mm512_mask_mov_epi16(lanes.sure.bit, is_sure, lanes.now.bit)};

  const __mmask32 has_no_code =
      _mm512_cmpge_epu16_mask(bits, look_up(codes.coarse_limits[3], state));
  const Vector faulty = _mm512_min_epu16(place, words(63)) | words(Lane::faulty);
  const Vector checked = _mm512_mask_mov_epi16(
      place, _kor_mask32(has_no_code, _mm512_cmpgt_epu16_mask(place, words(63))), faulty);
  mark = _mm512_mask_add_epi16(words(waiting_mark | 1), is_sure, checked,
                               _mm512_slli_epi16(first_bit, 8));
}

/// Adds one lane's round, which began at `bit`, without the steps in which it waited.
CALOTYPE_LANE_STEP void append(Lane& lane, Vector values, Vector marks, uint16_t bit) {
  static_assert(steps_per_round / steps_per_refill * refilled_bits < 256);
  static constexpr auto counting = vector_of<uint16_t>([](size_t k) { return k; });
  const __mmask32 kept = _mm512_testn_epi16_mask(marks, words(waiting_mark));
  marks = _mm512_mask_compress_epi16(words(1), kept, marks);
  const __mmask32 starts = _mm512_testn_epi16_mask(marks, words(63));
  const Vector bits = _mm512_add_epi16(
      words(bit), _mm512_sub_epi16(_mm512_srli_epi16(marks, 8), words(bit)) & words(255));
  const int symbols = lane.symbols;
  const int blocks = lane.blocks;
  const Vector numbers = _mm512_add_epi16(vector_at(counting.data()), words(symbols));
  _mm512_storeu_si512(&lane.values[symbols], _mm512_mask_compress_epi16(values, kept, values));
  _mm256_storeu_epi8(&lane.places[symbols], _mm512_cvtepi16_epi8(marks));
  // A block has two symbols or more, so half a vector holds the round's blocks.
  _mm256_storeu_epi16(&lane.block_symbols[blocks],
                      _mm512_castsi512_si256(_mm512_mask_compress_epi16(numbers, starts, numbers)));
  _mm256_storeu_epi16(&lane.block_bits[blocks],
                      _mm512_castsi512_si256(_mm512_mask_compress_epi16(bits, starts, bits)));
  lane.symbols = symbols + std::popcount(kept);
  lane.blocks = blocks + std::popcount(starts);
}

/// The coefficients of a few blocks, as their first and last 32 halves. Each half finds its symbol
/// by a binary search among the block's places, and the blocks take turns.
template <size_t Count>
CALOTYPE_LANE_STEP void expand(const Lane& lane, const int* blocks, Vector* first, Vector* last) {
  static constexpr auto half_places = vector_of<uint8_t>([](size_t k) {
    size_t place = 0;
    while (std::cmp_not_equal(half_for(unzigzag.at(place) / 8, unzigzag.at(place) % 8),
                              k / 2 + k % 2 * 32)) {
      ++place;
    }
    return place;
  });
  const Vector wanted = vector_at(half_places.data());
  Vectors<Count> places;
  Vectors<Count> found{};
#pragma GCC unroll 8
  for (size_t k = 0; k < Count; ++k) {
    const int start = lane.block_symbols[blocks[k]];
    const uint64_t own = _bzhi_u64(UINT64_MAX, lane.block_symbols[blocks[k] + 1] - start);
    places[k] = _mm512_mask_loadu_epi8(words(-1), own, &lane.places[start]);
  }
#pragma GCC unroll 6
  for (char stride = 32; stride > 0; stride /= 2) {
#pragma GCC unroll 8
    for (size_t k = 0; k < Count; ++k) {
      const Vector further = found[k] | _mm512_set1_epi8(stride);
      found[k] = _mm512_mask_mov_epi8(
          found[k], _mm512_cmple_epu8_mask(_mm512_permutexvar_epi8(further, places[k]), wanted),
          further);
    }
  }
#pragma GCC unroll 8
  for (size_t k = 0; k < Count; ++k) {
    const int16_t* const values = &lane.values[lane.block_symbols[blocks[k]]];
    const Vector misses = _mm512_permutexvar_epi8(found[k], places[k]) ^ wanted;
    first[k] = _mm512_maskz_permutex2var_epi16(_mm512_testn_epi16_mask(misses, words(0x00ff)),
                                               vector_at(values), found[k], vector_at(values + 32));
    last[k] = _mm512_maskz_permutex2var_epi16(_mm512_testn_epi16_mask(misses, words(0xff00)),
                                              vector_at(values), _mm512_srli_epi16(found[k], 8),
                                              vector_at(values + 32));
  }
}

CALOTYPE_LANE_CODE void run_lanes(const LaneCodes& codes, std::span<const uint8_t> scan,
                                  int skipped_bits, Lanes& lanes) {
  static_assert(Lane::most_symbols / steps_per_refill * refilled_bits < UINT16_MAX - 256);
  std::array<uint32_t, lane_count> starts;
  std::array<uint16_t, lane_count> last_bits;
  for (int k = 0; k < lane_count; ++k) {
    lanes[k].symbols = lanes[k].blocks = 0;
    starts[k] = lanes[k].start;
    last_bits[k] = std::min(8 * (lanes[k].end - lanes[k].start), uint32_t{UINT16_MAX});
  }
  std::array<Stretch, vector_count> vectors{};
  vectors[0].sure.bit = _mm512_maskz_mov_epi16(1, words(skipped_bits));
  for (int done = 0, busy = lane_count; done < Lane::most_symbols && busy >= least_busy_lanes;
       done += steps_per_round) {
    std::array<Vectors<steps_per_round>, vector_count> values;
    std::array<Vectors<steps_per_round>, vector_count> marks;
    std::array<LaneCodes::Words, vector_count> first_bits;
#pragma GCC unroll 4
    for (size_t v = 0; v < vector_count; ++v) {
      _mm512_storeu_si512(first_bits[v].data(), vectors[v].sure.bit);
    }
    for (int k = 0; k < steps_per_round; ++k) {
#pragma GCC unroll 4
      for (size_t v = 0; v < vector_count; ++v) {
        if (k % steps_per_refill == 0) {
          refill(vectors[v], scan, &starts[v * vector_lanes]);
        }
        step(vectors[v], codes, values[v][k], marks[v][k]);
      }
    }
    busy = 0;
#pragma GCC unroll 4
    for (size_t v = 0; v < vector_count; ++v) {
      busy += std::popcount(
          _mm512_cmplt_epu16_mask(vectors[v].sure.bit, vector_at(&last_bits[v * vector_lanes])));
    }
    for (size_t v = 0; v < vector_count; ++v) {
      transpose(values[v]);
      transpose(marks[v]);
      for (size_t k = 0; k < vector_lanes; ++k) {
        append(lanes[v * vector_lanes + k], values[v][k], marks[v][k], first_bits[v][k]);
      }
    }
  }
}

CALOTYPE_LANE_CODE bool find_fault(const Lane& lane, int first, int end) {
  for (; first < end; first += 64) {
    if (const uint64_t faults = _mm512_movepi8_mask(vector_at(&lane.places[first])); faults != 0) {
      return first + std::countr_zero(faults) < end;
    }
  }
  return false;
}

/// For blocks within one group, from its block `first` on.
CALOTYPE_LANE_CODE void spread_in_group(const Lane& lane, const int* blocks, int count,
                                        int16_t* group, int first) {
  constexpr int together = 8;
  // The mask below leaves out the columns that are not set.
  std::array<Vectors<blocks_per_group>, 2> halves;
  int done = 0;
  for (; done + together <= count; done += together) {
    expand<together>(lane, blocks + done, &halves[0][first + done], &halves[1][first + done]);
  }
  for (; done < count; ++done) {
    expand<1>(lane, blocks + done, &halves[0][first + done], &halves[1][first + done]);
  }
  const auto own = static_cast<__mmask16>(((1U << count) - 1) << first);
  for (Vectors<blocks_per_group>& half : halves) {
    transpose(half);
#pragma GCC unroll 16
    for (const Vector word : half) {
      _mm512_mask_storeu_epi32(group, own, word);
      group += ptrdiff_t{2} * blocks_per_group;
    }
  }
}

}  // namespace
// NOLINTEND(portability-simd-intrinsics)

#pragma GCC diagnostic pop

bool has_lane_instructions() {
  return __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2");
}

void decode_lanes(const LaneCodes& codes, std::span<const uint8_t> scan, int skipped_bits,
                  Lanes& lanes) {
  run_lanes(codes, scan, skipped_bits, lanes);
}

bool has_fault(const Lane& lane, int first, int end) {
  return find_fault(lane, first, end);
}

void spread_blocks(const Lane& lane, const int* blocks, int count, const BlockRows& to, int column,
                   int row) {
  for (int done = 0; done < count;) {
    const int first = (column + done) % blocks_per_group;
    const int some = std::min(count - done, blocks_per_group - first);
    spread_in_group(lane, blocks + done, some, to.block(column + done - first, row), first);
    done += some;
  }
}

#else

bool has_lane_instructions() {
  return false;
}

// So nothing calls these.
void decode_lanes(const LaneCodes&, std::span<const uint8_t>, int, Lanes&) {
  std::abort();
}

bool has_fault(const Lane&, int, int) {
  std::abort();
}

void spread_blocks(const Lane&, const int*, int, const BlockRows&, int, int) {
  std::abort();
}

#endif

}  // namespace calotype::detail
