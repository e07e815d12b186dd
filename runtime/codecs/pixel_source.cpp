#include "runtime/codecs/pixel_source.h"

#include <fmt/core.h>

#include <algorithm>

namespace calotype {
namespace {

class PixelDecoder final : public Decoder {
 public:
  PixelDecoder(const Tensor& pixels, Luma luma) : pixels_(pixels) {
    const int colors = pixels.size(2) < 3 ? 1 : 3;
    header_ = {.width = static_cast<int>(pixels.size(1)),
               .height = static_cast<int>(pixels.size(0)),
               .color = colors == 1 ? "gray" : "RGB",
               .bit_depth = pixels.dtype() == DType::u8 ? 8 : 16,
               .decoded_channels = colors,
               .luma = luma == Luma::pillow ? pillow_weights : cvtcolor_weights};
  }

  void keep(const Extras& extras) override {
    header_.decoded_channels =
        extras.alpha ? static_cast<int>(pixels_.size(2)) : header_.decoded_channels;
    header_.sample_bytes = extras.sixteen_bits ? header_.bit_depth / 8 : 1;
    // The reader changes alpha, and labels other than single bytes, where they lie.
    may_lend_ = pixels_.size(2) % 2 == 1 && (!extras.indices || header_.pixel_bytes() == 1);
  }

  [[nodiscard]] std::optional<ImageView> in_place() const override {
    if (!may_lend_ || pixels_.element_size() != header_.sample_bytes || !pixels_.is_contiguous()) {
      return std::nullopt;
    }
    return ImageView{static_cast<const uint8_t*>(pixels_.data_ptr()), header_.width, header_.height,
                     header_.pixel_bytes()};
  }

  void decode(const MutableImageView& pixels) override {
    const Tensor kept = pixels_.slice(2, 0, header_.decoded_channels);
    if (kept.element_size() == header_.sample_bytes) {
      const Dims strides{kept.size(1) * kept.size(2), kept.size(2), 1};
      Tensor({pixels.data, kept.dtype(), kept.shape(), strides}).copy_(kept);
      return;
    }
    const Tensor dense = kept.contiguous();
    const std::span samples(dense.data<const uint16_t>(), dense.numel());
    std::ranges::transform(samples, pixels.data, [](uint16_t sample) { return sample >> 8; });
  }

 private:
  const Tensor& pixels_;
  bool may_lend_ = false;
};

}  // namespace

PixelSource::PixelSource(const Tensor& pixels)
    : pixels_(pixels.dim() == 2 ? pixels.unsqueeze(2) : pixels) {
  if (pixels.dtype() != DType::u8 && pixels.dtype() != DType::u16) {
    throw Error(ErrorCode::wrong_type, fmt::format("a decoded picture is uint8 or uint16, not {}",
                                                   long_name(pixels.dtype())));
  }
  if (pixels_.dim() != 3 || pixels_.numel() == 0 || pixels_.size(2) > 4 ||
      std::max(pixels_.size(0), pixels_.size(1)) > max_image_side) {
    detail::refuse(
        fmt::format("a decoded picture is (H, W), or (H, W, C) with 1 to 4 channels, not {}",
                    to_string(pixels.shape())));
  }
  if (!pixels_.device().is_cpu()) {
    pixels_ = pixels_.cpu();
  }
}

std::unique_ptr<Decoder> PixelSource::decoder(Luma luma) const {
  return std::make_unique<PixelDecoder>(pixels_, luma);
}

}  // namespace calotype
