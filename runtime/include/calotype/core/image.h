#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "calotype/core/api.h"

// Views of 8-bit images, and the limits on their size.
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

/// Memory that holds one image after another, without clearing it in between.
class CALOTYPE_API ImageBuffer {
 public:
  /// Earlier views are no longer valid.
  MutableImageView reshape(int width, int height, int channels);
  /// The same, for bytes that are no image.
  uint8_t* reserve(size_t bytes);
  /// Frees the memory if there is more of it than `bytes`.
  void trim(size_t bytes);

 private:
  std::unique_ptr<uint8_t[]> memory_;  // NOLINT(modernize-avoid-c-arrays): a vector would clear it
  size_t capacity_ = 0;
};

}  // namespace calotype
