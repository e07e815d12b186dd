#include <avif/avif.h>
#include <fmt/core.h>

#include <array>
#include <new>

#include <cerrno>
#include "runtime/codecs/avif_color.h"
#include "runtime/codecs/other_formats.h"

// Decodes the first picture of an AVIF, with libavif.
namespace calotype {
namespace {

class AvifDecoder final : public Decoder {
 public:
  AvifDecoder(ByteReader& file, Luma luma)
      : file_(file), codec_(avifDecoderCreate(), avifDecoderDestroy) {
    if (!codec_) {
      throw std::bad_alloc();
    }
    input_.read = read_bytes;
    input_.sizeHint = file.size();
    input_.data = this;
    avifDecoderSetIO(codec_.get(), &input_);
    codec_->maxThreads = 1;
    codec_->ignoreExif = AVIF_TRUE;
    codec_->ignoreXMP = AVIF_TRUE;
    // As in Pillow: older writers leave out boxes that no decoder needs.
    codec_->strictFlags = AVIF_STRICT_DISABLED;
    require(avifDecoderParse(codec_.get()));
    const avifImage& image = *codec_->image;
    const bool is_gray = image.yuvFormat == AVIF_PIXEL_FORMAT_YUV400;
    header_.format = Format::avif;
    header_.width = static_cast<int>(image.width);
    header_.height = static_cast<int>(image.height);
    header_.color = is_gray ? "gray" : "YCbCr";
    header_.bit_depth = static_cast<int>(image.depth);
    header_.orientation = orientation();
    header_.decoded_channels = 3;
    header_.luma = luma == Luma::pillow ? pillow_weights : cvtcolor_weights;
    // No header tells, but lossless files keep RGB, and hardly any others do.
    header_.is_lossy = image.matrixCoefficients != AVIF_MATRIX_COEFFICIENTS_IDENTITY;
    header_.working_bytes = file.size() + size_t{12} * image.width * image.height;
    if (header_.width < 1 || header_.height < 1) {
      require(AVIF_RESULT_NO_CONTENT);
    }
  }

  void keep(const Extras& extras) override {
    header_.decoded_channels = extras.alpha && codec_->alphaPresent != 0 ? 4 : 3;
  }

  void decode(const MutableImageView& pixels) override {
    // libavif takes its AV1 decoder's want of memory for damage.
    errno = 0;
    const avifResult result = avifDecoderNextImage(codec_.get());
    require(result != AVIF_RESULT_OK && errno == ENOMEM ? AVIF_RESULT_OUT_OF_MEMORY : result);
    avifRGBImage rgb{};
    avifRGBImageSetDefaults(&rgb, codec_->image);
    if (std::cmp_not_equal(rgb.width, pixels.width) ||
        std::cmp_not_equal(rgb.height, pixels.height)) {
      require(AVIF_RESULT_ISPE_SIZE_MISMATCH);
    }
    if (convert_as_libyuv(*codec_->image, pixels)) {
      return;
    }
    // So that the pixels do not depend on how libavif was built.
    rgb.avoidLibYUV = AVIF_TRUE;
    rgb.depth = 8;
    rgb.format = pixels.channels == 4 ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
    rgb.pixels = pixels.data;
    rgb.rowBytes = static_cast<uint32_t>(pixels.stride);
    // Without a channel for it, libavif would multiply the colours by the alpha.
    avifImage& image = *codec_->image;
    uint8_t* const alpha = image.alphaPlane;
    if (pixels.channels == 3 && image.alphaPremultiplied == 0) {
      image.alphaPlane = nullptr;
    }
    const avifResult converted = avifImageYUVToRGB(&image, &rgb);
    image.alphaPlane = alpha;
    require(converted);
  }

 private:
  static avifResult read_bytes(avifIO* input, uint32_t /*flags*/, uint64_t offset, size_t size,
                               avifROData* out) {
    auto& self = *static_cast<AvifDecoder*>(input->data);
    if (offset > self.file_.size()) {
      return AVIF_RESULT_TRUNCATED_DATA;
    }
    try {
      self.part_ = self.file_.read_part(offset, size);
    } catch (const std::bad_alloc&) {
      return AVIF_RESULT_OUT_OF_MEMORY;
    }
    *out = {self.part_.data(), self.part_.size()};
    return AVIF_RESULT_OK;
  }

  /// The quarter turns anticlockwise and then the mirror, as one of EXIF's numbers.
  [[nodiscard]] int orientation() const {
    constexpr std::array<std::array<int, 4>, 3> numbers = {
        {{1, 8, 3, 6}, {4, 5, 2, 7}, {2, 7, 4, 5}}};
    const avifImage& image = *codec_->image;
#if AVIF_VERSION_MAJOR >= 1
    const int axis = image.imir.axis;
#else
    const int axis = image.imir.mode;
#endif
    const bool mirrors = (image.transformFlags & AVIF_TRANSFORM_IMIR) != 0;
    const bool turns = (image.transformFlags & AVIF_TRANSFORM_IROT) != 0;
    return numbers.at(mirrors ? 1 + axis % 2 : 0).at(turns ? image.irot.angle % 4 : 0);
  }

  void require(avifResult result) const {
    file_.check();
    if (result == AVIF_RESULT_OUT_OF_MEMORY) {
      throw std::bad_alloc();
    }
    if (result != AVIF_RESULT_OK) {
      throw Error(ErrorCode::bad_data,
                  result == AVIF_RESULT_TRUNCATED_DATA
                      ? "truncated AVIF"
                      : fmt::format("damaged AVIF ({})", avifResultToString(result)));
    }
  }

  ByteReader& file_;
  avifIO input_{};
  std::vector<uint8_t> part_;
  std::unique_ptr<avifDecoder, void (*)(avifDecoder*)> codec_;
};

}  // namespace

std::unique_ptr<Decoder> open_avif(ByteReader& file, Luma luma) {
  return std::make_unique<AvifDecoder>(file, luma);
}

}  // namespace calotype
