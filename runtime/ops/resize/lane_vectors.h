#pragma once

#include <cstdint>
#include <cstring>

// The few vector operations that the shuffled horizontal pass needs, for AVX2 and for NEON.
// A vector is one or two lanes of 16 bytes, and bytes are shuffled only within a lane.
#ifdef __x86_64__
#include <immintrin.h>
#define CALOTYPE_VECTOR_CODE __attribute__((target("avx2")))
#else
#include <arm_neon.h>
#define CALOTYPE_VECTOR_CODE
#endif
#define CALOTYPE_VECTOR_STEP CALOTYPE_VECTOR_CODE __attribute__((always_inline)) inline

#include "runtime/ops/resize/lane_filters.h"

// NOLINTBEGIN(portability-simd-intrinsics)
namespace calotype::detail::lanes {

using Words = int32_t __attribute__((vector_size(vector_bytes)));
using Floats = float __attribute__((vector_size(vector_bytes)));
using FourRows = decltype(Rows::to);

CALOTYPE_VECTOR_STEP Words load(const void* from) {
  Words words;
  std::memcpy(&words, from, sizeof(words));
  return words;
}

CALOTYPE_VECTOR_STEP void store(uint8_t* to, Words words) {
  std::memcpy(to, &words, sizeof(words));
}

#ifdef __x86_64__

CALOTYPE_VECTOR_STEP __m256i raw(Words words) {
  return reinterpret_cast<__m256i>(words);
}

CALOTYPE_VECTOR_STEP Words words_of(__m256i bits) {
  return reinterpret_cast<Words>(bits);
}

/// GCC would load the vector again for each use.
CALOTYPE_VECTOR_STEP Words in_register(Words words) {
  asm("" : "+x"(words));
  return words;
}

/// Each lane from its own start.
CALOTYPE_VECTOR_STEP Words load_windows(const uint8_t* row, const Starts& starts) {
  return words_of(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(row + starts[1]),
                                      reinterpret_cast<const __m128i*>(row + starts[0])));
}

/// An index with its top bit set gives 0.
CALOTYPE_VECTOR_STEP Words shuffle(Words bytes, Words indices) {
  return words_of(_mm256_shuffle_epi8(raw(bytes), raw(indices)));
}

/// The indices for shuffle() that pick the bytes from `first` to `first + 15` of a longer run.
CALOTYPE_VECTOR_STEP Words indices_within(Words places, int first) {
  const __m256i moved = _mm256_sub_epi8(raw(places), _mm256_set1_epi8(static_cast<char>(first)));
  return words_of(_mm256_adds_epu8(moved, _mm256_set1_epi8(0x70)));
}

/// Zeros the words that `mask` has set. GCC would make a slower blend of `words & ~mask`.
CALOTYPE_VECTOR_STEP Words without(Words words, Words mask) {
  return words_of(_mm256_andnot_si256(raw(mask), raw(words)));
}

/// Each word is two int16, and becomes the sum of the two products.
CALOTYPE_VECTOR_STEP Words multiply_pairs(Words a, Words b) {
  return words_of(_mm256_madd_epi16(raw(a), raw(b)));
}

/// Alternates between the two, in units of 4 or 8 bytes, from the low or high half of each lane.
template <int Unit, bool High>
CALOTYPE_VECTOR_STEP Words interleave(Words a, Words b) {
  if constexpr (Unit == 4) {
    return words_of(High ? _mm256_unpackhi_epi32(raw(a), raw(b))
                         : _mm256_unpacklo_epi32(raw(a), raw(b)));
  }
  return words_of(High ? _mm256_unpackhi_epi64(raw(a), raw(b))
                       : _mm256_unpacklo_epi64(raw(a), raw(b)));
}

CALOTYPE_VECTOR_STEP void store_halves(uint8_t* low, uint8_t* high, __m256i both) {
  _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(high), reinterpret_cast<__m128i*>(low), both);
}

/// Stores the first `Outputs` words of each lane of each row, saturated to `Size` bytes each. It
/// may write a whole vector to each row.
template <int Size, int Outputs>
CALOTYPE_VECTOR_STEP void store_narrowed(const FourRows& to, ptrdiff_t at,
                                         const std::array<Words, 4>& rows) {
  const auto in_both_lanes = [](uint64_t low, uint64_t high) {
    return std::array{low, high, low, high};
  };
  if constexpr (Size == 4) {
    for (size_t k = 0; k < 4; ++k) {
      Outputs == 4 ? store(to[k] + at, rows[k])
                   : store_halves(to[k] + at, to[k] + at + 12, raw(rows[k]));
    }
  } else if constexpr (Size == 2) {
    static constexpr auto without_fourths = in_both_lanes(0x0908'0504'0302'0100, 0x0d0c'0b0a);
    for (size_t k = 0; k < 4; k += 2) {
      const __m256i two =
          _mm256_permute4x64_epi64(_mm256_packus_epi32(raw(rows[k]), raw(rows[k + 1])), 0xd8);
      store_halves(
          to[k] + at, to[k + 1] + at,
          Outputs == 4 ? two : _mm256_shuffle_epi8(two, raw(load(without_fourths.data()))));
    }
  } else {
    static constexpr auto without_fourths = in_both_lanes(0x0605'0402'0100, 0x0e0d'0c0a'0908);
    const __m256i packed = _mm256_packus_epi16(_mm256_packs_epi32(raw(rows[0]), raw(rows[1])),
                                               _mm256_packs_epi32(raw(rows[2]), raw(rows[3])));
    const __m256i four =
        _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    const __m256i bytes =
        Outputs == 4 ? four : _mm256_shuffle_epi8(four, raw(load(without_fourths.data())));
    const __m128i low = _mm256_castsi256_si128(bytes);
    const __m128i high = _mm256_extracti128_si256(bytes, 1);
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to[0] + at), low);
    _mm_storeh_pi(reinterpret_cast<__m64*>(to[1] + at), _mm_castsi128_ps(low));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to[2] + at), high);
    _mm_storeh_pi(reinterpret_cast<__m64*>(to[3] + at), _mm_castsi128_ps(high));
  }
}

#else

inline Words in_register(Words words) {
  return words;
}

inline Words load_windows(const uint8_t* row, const Starts& starts) {
  return load(row + starts[0]);
}

inline Words shuffle(Words bytes, Words indices) {
  return vreinterpretq_s32_u8(
      vqtbl1q_u8(vreinterpretq_u8_s32(bytes), vreinterpretq_u8_s32(indices)));
}

inline Words indices_within(Words places, int first) {
  return vreinterpretq_s32_u8(vsubq_u8(vreinterpretq_u8_s32(places), vdupq_n_u8(first)));
}

inline Words without(Words words, Words mask) {
  return words & ~mask;
}

inline Words multiply_pairs(Words a, Words b) {
  const int16x8_t left = vreinterpretq_s16_s32(a);
  const int16x8_t right = vreinterpretq_s16_s32(b);
  return vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                    vmull_high_s16(left, right));
}

template <int Unit, bool High>
inline Words interleave(Words a, Words b) {
  if constexpr (Unit == 4) {
    return High ? vzip2q_s32(a, b) : vzip1q_s32(a, b);
  }
  const int64x2_t left = vreinterpretq_s64_s32(a);
  const int64x2_t right = vreinterpretq_s64_s32(b);
  return vreinterpretq_s32_s64(High ? vzip2q_s64(left, right) : vzip1q_s64(left, right));
}

template <int Size, int Outputs>
inline void store_narrowed(const FourRows& to, ptrdiff_t at, const std::array<Words, 4>& rows) {
  for (size_t k = 0; k < 4; ++k) {
    const uint16x4_t halves = vqmovun_s32(rows[k]);
    if constexpr (Size == 4) {
      store(to[k] + at, rows[k]);
    } else if constexpr (Size == 2) {
      vst1_u8(to[k] + at, vreinterpret_u8_u16(halves));
    } else {
      vst1_u8(to[k] + at, vqmovn_u16(vcombine_u16(halves, halves)));
    }
  }
}

#endif

}  // namespace calotype::detail::lanes
// NOLINTEND(portability-simd-intrinsics)
