#include "runtime/codecs/png/png_unfilter.h"

#include <algorithm>
#include <array>
#include <cstring>

// Every function that takes a wide vector is inlined, so no calling convention applies.
#pragma GCC diagnostic ignored "-Wpsabi"

#include "runtime/base/shuffle.h"

// This is C++ and not Halide because each step's vector is the one before, moved up a lane. Halide
// can carry that only through memory, where every load would wait for a store that it straddles.
namespace calotype::detail {
namespace {

enum PngFilter : uint8_t { none, sub, up, average, paeth };

struct Band {
  /// Each row's first pixel.
  std::array<const uint8_t*, PngUnfilter::most_rows> filtered;
  const uint32_t* above;
  uint32_t* words;
  size_t stride;
  int width;
};

template <int rows>
struct Lanes;
template <>
struct Lanes<4> {
  using Bytes [[gnu::vector_size(16)]] = uint8_t;
  using Words [[gnu::vector_size(16)]] = uint32_t;
};
template <>
struct Lanes<8> {
  using Bytes [[gnu::vector_size(32)]] = uint8_t;
  using Words [[gnu::vector_size(32)]] = uint32_t;
};

template <int pixel_bytes>
constexpr uint8_t byte_of_pixel(size_t k) {
  return k / 16 * 16 + k % 16 / 4 * pixel_bytes + std::min<size_t>(k % 4, pixel_bytes - 1);
}

template <int lanes, int unit, int half>
constexpr uint32_t interleaved(size_t k) {
  return k / 4 * 4 + k % 4 / unit % 2 * lanes + size_t{2} * half + k % 4 / unit / 2 + k % unit;
}

constexpr uint32_t lane_above(size_t k) {
  return k == 0 ? 0 : k - 1;
}

template <int lanes, size_t count>
constexpr uint32_t first_of_one(size_t k) {
  return k < count ? k : lanes + k;
}

template <int rows, int pixel_bytes>
class Diagonals {
 public:
  [[gnu::always_inline]] static void unfilter(const Band& band) {
    Diagonals state;
    for (int r = 0; r < rows; ++r) {
      state.filters_[r] = band.filtered[r][-1] * 0x01010101U;
      state.column_[r] = -r;
    }
    // A row has no pixels to the left of its first; zeros there stay zeros.
    for (ptrdiff_t x = 0; x < rows; x += 4) {
      state.template four_steps<true>(band, x);
    }
    const Band local = band;
    for (ptrdiff_t x = rows; x < local.width + rows - 1; x += 4) {
      state.template four_steps<false>(local, x);
    }
  }

 private:
  // NOLINTBEGIN(readability-redundant-typename): Clang 14, which builds the fuzzer, needs it
  using Bytes = typename Lanes<rows>::Bytes;
  using Words = typename Lanes<rows>::Words;
  // NOLINTEND(readability-redundant-typename)
  using Four = Lanes<4>::Words;

  /// Each four lanes by themselves.
  [[gnu::always_inline]] static void transpose(Words& a, Words& b, Words& c, Words& d) {
    const Words ab_low = shuffle<interleaved<rows, 1, 0>>(a, b);
    const Words ab_high = shuffle<interleaved<rows, 1, 1>>(a, b);
    const Words cd_low = shuffle<interleaved<rows, 1, 0>>(c, d);
    const Words cd_high = shuffle<interleaved<rows, 1, 1>>(c, d);
    a = shuffle<interleaved<rows, 2, 0>>(ab_low, cd_low);
    b = shuffle<interleaved<rows, 2, 1>>(ab_low, cd_low);
    c = shuffle<interleaved<rows, 2, 0>>(ab_high, cd_high);
    d = shuffle<interleaved<rows, 2, 1>>(ab_high, cd_high);
  }

  /// Four pixels of row `r`, and of the row four below it.
  [[gnu::always_inline]] static Words load(const Band& band, int r, ptrdiff_t x) {
    Words words;
    std::memcpy(&words, band.filtered[r] + (x - r) * pixel_bytes, sizeof(words));
    if constexpr (rows == 8) {
      Words lower;
      std::memcpy(&lower, band.filtered[r + 4] + (x - r - 4) * pixel_bytes - 16, sizeof(lower));
      words = shuffle<first_of_one<rows, 4>>(words, lower);
    }
    return Words(shuffle<byte_of_pixel<pixel_bytes>>(Bytes(words), Bytes(words)));
  }

  [[gnu::always_inline]] static void store(const Band& band, int r, ptrdiff_t x,
                                           const Words& words) {
    const Four upper = {words[0], words[1], words[2], words[3]};
    std::memcpy(band.words + r * band.stride + x - r, &upper, sizeof(upper));
    if constexpr (rows == 8) {
      const Four lower = {words[4], words[5], words[6], words[7]};
      std::memcpy(band.words + (r + 4) * band.stride + x - r - 4, &lower, sizeof(lower));
    }
  }

  [[gnu::always_inline]] static Bytes least(const Bytes& a, const Bytes& b) {
    return a < b ? a : b;
  }
  [[gnu::always_inline]] static Bytes most(const Bytes& a, const Bytes& b) { return a > b ? a : b; }

  /// Paeth's predictor is the larger of `a` and `b` if `c` is in the lower third between them, or
  /// below; the smaller if it is in the upper third, or above; and else `c`.
  [[gnu::always_inline]] static Bytes nearest(const Bytes& a, const Bytes& b, const Bytes& c) {
    const Bytes low = least(a, b);
    const Bytes high = most(a, b);
    const Bytes middle = least(most(c, low), high);
    const Bytes over_low = middle - low;
    const Bytes under_high = high - middle;
    const Bytes longer = most(over_low, under_high);
    const Bytes low_or_c = under_high <= longer - under_high ? low : c;
    return over_low <= longer - over_low ? high : low_or_c;
  }

  template <bool at_start>
  [[gnu::always_inline]] void step(Words& pixels, uint32_t first_above) {
    if constexpr (at_start) {
      pixels &= ~-(column_ >> 31);
      column_ += 1;
    }
    const Bytes a = left_;
    const Words moved = shuffle<lane_above>(Words(a), Words(a));
    const auto b = Bytes(shuffle<first_of_one<rows, 1>>(Words{} + first_above, moved));
    const auto is = [&](uint8_t filter)
                        __attribute__((always_inline)) { return Bytes(Bytes(filters_) == filter); };
    // With zeros for the other two, Paeth's predictor is the one that is left.
    const Bytes predicted =
        nearest(a & (is(sub) | is(paeth)), b & (is(up) | is(paeth)), above_left_ & is(paeth));
    const Bytes mean = (a & b) + ((a ^ b) >> 1);
    left_ = Bytes(pixels) + (mean & is(average)) + predicted;
    above_left_ = b;
    pixels = Words(left_);
  }

  template <bool at_start>
  [[gnu::always_inline]] void four_steps(const Band& band, ptrdiff_t x) {
    Words a = load(band, 0, x);
    Words b = load(band, 1, x);
    Words c = load(band, 2, x);
    Words d = load(band, 3, x);
    transpose(a, b, c, d);
    step<at_start>(a, band.above[x]);
    step<at_start>(b, band.above[x + 1]);
    step<at_start>(c, band.above[x + 2]);
    step<at_start>(d, band.above[x + 3]);
    transpose(a, b, c, d);
    store(band, 0, x, a);
    store(band, 1, x, b);
    store(band, 2, x, c);
    store(band, 3, x, d);
  }

  Words filters_{};
  Words column_{};
  Bytes left_{};
  Bytes above_left_{};
};

template <int rows>
[[gnu::always_inline]] inline void unfilter_band(const Band& band, int pixel_bytes) {
  switch (pixel_bytes) {
    case 1:
      return Diagonals<rows, 1>::unfilter(band);
    case 2:
      return Diagonals<rows, 2>::unfilter(band);
    case 3:
      return Diagonals<rows, 3>::unfilter(band);
    default:
      return Diagonals<rows, 4>::unfilter(band);
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void unfilter_with_avx2(const Band& band, int pixel_bytes) {
  unfilter_band<8>(band, pixel_bytes);
}
#endif

}  // namespace

PngUnfilter::PngUnfilter(int width, int pixel_bytes, Isa isa)
    : width_(width),
      pixel_bytes_(pixel_bytes),
      isa_(isa),
      stride_(most_rows + width + margin / 4),
      words_((1 + most_rows) * stride_) {}

bool PngUnfilter::unfilter(const uint8_t* filtered, int rows) {
  uint32_t* const above = &words_[most_rows];
  std::copy_n(row(band_rows() - 1), width_, above);
  Band band{{}, above, above + stride_, stride_, width_};
  for (int r = 0; r < band_rows(); ++r) {
    // A short band repeats its last row.
    band.filtered.at(r) =
        filtered + std::min(r, rows - 1) * (int64_t{width_} * pixel_bytes_ + 1) + 1;
    if (band.filtered.at(r)[-1] > paeth) {
      return false;
    }
  }
#ifdef __x86_64__
  if (isa_ != Isa::baseline) {
    unfilter_with_avx2(band, pixel_bytes_);
    return true;
  }
#endif
  unfilter_band<4>(band, pixel_bytes_);
  return true;
}

}  // namespace calotype::detail
