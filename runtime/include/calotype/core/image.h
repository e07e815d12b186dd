#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// Views of 8-bit images, their sizes and their formats.
namespace calotype {

/// The kernel indexes with 32 bits, and OpenCV's positions are floats with 24.
inline constexpr int max_image_side = 1 << 24;
inline constexpr int64_t max_image_bytes = INT32_MAX;

/// Someone else's 8-bit pixels, with the channels of a pixel side by side.
template <typename Byte>
struct BasicImageView {
  Byte* data = nullptr;
  int width = 0;
  int height = 0;
  int channels = 1;
  /// Bytes from one row to the next. It may be negative.
  ptrdiff_t stride = static_cast<ptrdiff_t>(width) * channels;

  [[nodiscard]] Byte* row(int y) const { return data + y * stride; }
  [[nodiscard]] size_t row_bytes() const { return static_cast<size_t>(width) * channels; }
  [[nodiscard]] BasicImageView upside_down() const {
    return {row(height - 1), width, height, channels, -stride};
  }

  template <typename Const>
    requires std::is_same_v<Const, const Byte>
  operator BasicImageView<Const>() const {  // NOLINT(misc-explicit-constructor): only adds const
    return {data, width, height, channels, stride};
  }
};

using ImageView = BasicImageView<const uint8_t>;
using MutableImageView = BasicImageView<uint8_t>;

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const Size&) const = default;
};

/// An image file's. HEIF, JPEG XL and JPEG 2000 are recognised only to say that they are not
/// supported.
enum class Format { unknown, jpeg, png, gif, webp, tiff, bmp, heif, avif, jpeg_xl, jpeg_2000, pnm };

}  // namespace calotype
