#include "runtime/codecs/avif_color.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

namespace calotype {
namespace {

/// With 6 fraction bits. `luma_gain` multiplies the luma's byte, repeated to fill 16 bits.
struct YuvMatrix {
  int16_t blue_u, green_u, green_v, red_v;
  uint16_t luma_gain = 16320;
  int16_t luma_offset = 32;
};

std::optional<YuvMatrix> matrix_of(const avifImage& image) {
  const bool is_full = image.yuvRange == AVIF_RANGE_FULL;
  // Pillow scales opaque gray exactly, and BT.2020's gain gives the same levels.
  const bool is_gray = image.yuvFormat == AVIF_PIXEL_FORMAT_YUV400 && image.alphaPlane == nullptr;
  switch (is_gray ? int{AVIF_MATRIX_COEFFICIENTS_BT2020_NCL} : int{image.matrixCoefficients}) {
    case AVIF_MATRIX_COEFFICIENTS_UNSPECIFIED:
    case AVIF_MATRIX_COEFFICIENTS_BT470BG:
    case AVIF_MATRIX_COEFFICIENTS_BT601:
      return is_full ? YuvMatrix{113, 22, 46, 90} : YuvMatrix{128, 25, 52, 102, 18997, -1160};
    case AVIF_MATRIX_COEFFICIENTS_BT709:
      return is_full ? YuvMatrix{119, 12, 30, 101} : YuvMatrix{128, 14, 34, 115, 18997, -1160};
    case AVIF_MATRIX_COEFFICIENTS_BT2020_NCL:
      return is_full ? YuvMatrix{120, 11, 37, 94} : YuvMatrix{128, 12, 42, 107, 19003, -1160};
    default:
      return std::nullopt;
  }
}

/// Gives each sample's top 8 bits.
void read_plane_row(const uint8_t* row, uint32_t depth, std::span<int16_t> samples) {
  if (depth == 8) {
    std::copy_n(row, samples.size(), samples.begin());
    return;
  }
  const auto* const words = reinterpret_cast<const uint16_t*>(row);
  std::transform(words, words + samples.size(), samples.begin(),
                 [depth](uint16_t word) { return static_cast<uint8_t>(word >> (depth - 8)); });
}

/// One chroma plane's rows at the image's size. A halved axis mixes two samples, 3 to 1.
class ChromaRows {
 public:
  ChromaRows(const avifImage& image, avifChannelIndex plane)
      : image_(image),
        plane_(plane),
        is_narrow_(image.yuvFormat != AVIF_PIXEL_FORMAT_YUV444),
        near_(is_narrow_ ? (image.width + 1) / 2 : image.width),
        far_(near_.size()),
        row_(image.width, 128) {}

  const int16_t* row(uint32_t y) {
    if (image_.yuvFormat == AVIF_PIXEL_FORMAT_YUV400) {
      return row_.data();
    }
    if (!is_narrow_) {
      read(y, row_);
      return row_.data();
    }
    const bool is_short = image_.yuvFormat == AVIF_PIXEL_FORMAT_YUV420;
    const uint32_t other = y % 2 == 0 ? std::max(y, 1U) - 1 : std::min(y + 1, image_.height - 1);
    read(is_short ? y / 2 : y, near_);
    read(is_short ? other / 2 : y, far_);
    for (size_t x = 0; x < near_.size(); ++x) {
      near_[x] = static_cast<int16_t>(3 * near_[x] + far_[x]);
    }
    const auto mix = [](int16_t a, int16_t b) {
      return static_cast<int16_t>((3 * a + b + 8) >> 4);
    };
    for (size_t x = 0; x + 1 < near_.size(); ++x) {
      row_[2 * x + 1] = mix(near_[x], near_[x + 1]);
      row_[2 * x + 2] = mix(near_[x + 1], near_[x]);
    }
    row_.front() = mix(near_.front(), near_.front());
    row_.back() = mix(near_.back(), near_.back());
    return row_.data();
  }

 private:
  void read(size_t y, std::span<int16_t> samples) const {
    read_plane_row(image_.yuvPlanes[plane_] + y * image_.yuvRowBytes[plane_], image_.depth,
                   samples);
  }

  const avifImage& image_;
  avifChannelIndex plane_;
  bool is_narrow_;
  std::vector<int16_t> near_;
  std::vector<int16_t> far_;
  std::vector<int16_t> row_;
};

/// All in 16 bits, so that the compiler makes full vectors of it.
void mix_channel(std::span<const int16_t> luma, const int16_t* u, const int16_t* v, int16_t from_u,
                 int16_t from_v, uint8_t* channel) {
  for (size_t x = 0; x < luma.size(); ++x) {
    const auto chroma = static_cast<int16_t>((u[x] - 128) * from_u + (v[x] - 128) * from_v);
    // The whole sum may pass 16 bits, so its low 6 bits are added apart.
    const auto low = static_cast<int16_t>((luma[x] & 63) + (chroma & 63));
    const auto level = static_cast<int16_t>((luma[x] >> 6) + (chroma >> 6) + (low >> 6));
    channel[x] = static_cast<uint8_t>(std::clamp<int16_t>(level, 0, 255));
  }
}

template <size_t Channels>
void interleave_planes(const uint8_t* __restrict planes, size_t width, uint8_t* __restrict row) {
  for (size_t x = 0; x < width; ++x) {
    for (size_t c = 0; c < Channels; ++c) {
      row[Channels * x + c] = planes[c * width + x];
    }
  }
}

}  // namespace

bool convert_as_libyuv(const avifImage& image, const MutableImageView& pixels) {
  const std::optional<YuvMatrix> matrix = matrix_of(image);
  if (!matrix || (image.alphaPlane != nullptr && image.alphaPremultiplied != 0)) {
    return false;
  }
  const size_t width = image.width;
  ChromaRows u_rows(image, AVIF_CHAN_U);
  ChromaRows v_rows(image, AVIF_CHAN_V);
  std::vector<int16_t> samples(width);
  std::vector<uint8_t> planes(4 * width, 255);
  for (int y = 0; y < pixels.height; ++y) {
    const size_t line = y;
    read_plane_row(image.yuvPlanes[AVIF_CHAN_Y] + line * image.yuvRowBytes[AVIF_CHAN_Y],
                   image.depth, samples);
    std::ranges::transform(samples, samples.begin(), [weights = *matrix](int16_t luma) {
      const uint32_t repeated = static_cast<uint16_t>(luma * 0x101);
      return static_cast<int16_t>((repeated * weights.luma_gain >> 16) + weights.luma_offset);
    });
    const int16_t* const u = u_rows.row(y);
    const int16_t* const v = v_rows.row(y);
    mix_channel(samples, u, v, 0, matrix->red_v, planes.data());
    mix_channel(samples, u, v, static_cast<int16_t>(-matrix->green_u),
                static_cast<int16_t>(-matrix->green_v), &planes[width]);
    mix_channel(samples, u, v, matrix->blue_u, 0, &planes[2 * width]);
    if (pixels.channels == 3) {
      interleave_planes<3>(planes.data(), width, pixels.row(y));
      continue;
    }
    if (image.alphaPlane != nullptr) {
      read_plane_row(image.alphaPlane + line * image.alphaRowBytes, image.depth, samples);
      std::ranges::copy(samples, &planes[3 * width]);
    }
    interleave_planes<4>(planes.data(), width, pixels.row(y));
  }
  return true;
}

}  // namespace calotype
