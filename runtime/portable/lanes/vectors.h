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

#include "runtime/portable/lanes/filters.h"

// NOLINTBEGIN(portability-simd-intrinsics)
namespace calotype::detail::lanes {

using Words = int32_t __attribute__((vector_size(vector_bytes)));
using Floats = float __attribute__((vector_size(vector_bytes)));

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

/// Each word is a uint16, and becomes the high half of the product.
CALOTYPE_VECTOR_STEP Words high_product(Words a, Words b) {
  return words_of(_mm256_mulhi_epu16(raw(a), raw(b)));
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

/// Stores the first `Outputs` words of each lane, as `Size` bytes each. It may write as much
/// as four outputs to a lane would take. A word for one byte must fit it.
template <int Size, int Outputs>
CALOTYPE_VECTOR_STEP void store_narrowed(uint8_t* to, Words words) {
  if constexpr (Size == 1) {
    // Each lane's low bytes go to their places among the first eight, and -1 gives 0.
    const __m128i first =
        _mm_setr_epi8(0, 4, 8, Outputs == 4 ? 12 : -1, -1, -1, -1, -1, 0, 0, 0, 0, 0, 0, 0, 0);
    const __m128i second = Outputs == 4
                               ? _mm_setr_epi8(-1, -1, -1, -1, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0)
                               : _mm_setr_epi8(-1, -1, -1, 0, 4, 8, -1, -1, 0, 0, 0, 0, 0, 0, 0, 0);
    const __m256i places = _mm256_setr_m128i(first, second);
    const __m256i bytes = _mm256_shuffle_epi8(raw(words), places);
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to),
                     _mm256_castsi256_si128(bytes) | _mm256_extracti128_si256(bytes, 1));
  } else if constexpr (Size == 2) {
    const __m128i both = _mm_packus_epi32(_mm256_castsi256_si128(raw(words)),
                                          _mm256_extracti128_si256(raw(words), 1));
    const __m128i without_fourths =
        _mm_setr_epi8(0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, 0, 0, 0, 0);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     Outputs == 4 ? both : _mm_shuffle_epi8(both, without_fourths));
  } else if constexpr (Outputs == 4) {
    store(to, words);
  } else {
    _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(to + 12), reinterpret_cast<__m128i*>(to),
                         raw(words));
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

inline Words high_product(Words a, Words b) {
  return a * b >> 16;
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
inline void store_narrowed(uint8_t* to, Words words) {
  if constexpr (Size == 1) {
    const uint16x4_t halves = vqmovun_s32(words);
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(halves, halves));
    std::memcpy(to, &bytes, 4);
  } else {
    Size == 2 ? vst1_u8(to, vreinterpret_u8_u16(vqmovun_s32(words))) : store(to, words);
  }
}

#endif

}  // namespace calotype::detail::lanes
// NOLINTEND(portability-simd-intrinsics)
