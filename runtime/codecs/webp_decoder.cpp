#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>

#include "runtime/base/text.h"
#include "runtime/codecs/exif.h"
#include "runtime/codecs/other_formats.h"

// Decodes a WebP, with libwebp.
namespace calotype {
namespace {

/// Finds the chunks itself: libwebp's own reader wants the whole file in memory first, and refuses
/// one whose metadata is cut off.
class WebpDecoder final : public Decoder {
 public:
  WebpDecoder(ByteReader& file, Luma luma) : file_(file) {
    header_.format = Format::webp;
    header_.decoded_channels = 3;
    header_.luma = luma == Luma::pillow ? pillow_weights : cvtcolor_weights;
    find_chunks();
    std::array<uint8_t, 32> start{};
    const size_t count = file.read_at(frame_.begin, start);
    if (frame_.size == 0 || count < std::min<uint64_t>(frame_.size, start.size())) {
      throw failure(VP8_STATUS_NOT_ENOUGH_DATA);
    }
    if (const VP8StatusCode status = WebPGetFeatures(start.data(), count, &features_);
        status != VP8_STATUS_OK) {
      throw failure(status);
    }
    check_container();
    header_.width = std::max(header_.width, features_.width);
    header_.height = std::max(header_.height, features_.height);
    header_.color = has_alpha_ || features_.has_alpha != 0 ? "RGBA" : "RGB";
    header_.is_lossy = features_.format == 1;
    header_.working_bytes = frame_.size + size_t{4} * features_.width * features_.height;
  }

  void keep(const Extras& extras) override {
    if (extras.alpha && header_.color == "RGBA") {
      header_.decoded_channels = 4;
    }
  }

  void decode(const MutableImageView& pixels) override {
    // With its alpha even where that is dropped, since damage there may be the only sign of more.
    const uint64_t begin = alpha_at_.value_or(frame_.begin);
    const std::vector<uint8_t> bytes = file_.read_part(begin, frame_.begin + frame_.size - begin);
    if (features_.width < pixels.width || features_.height < pixels.height) {
      std::fill_n(pixels.data, pixels.stride * pixels.height, 0);
    }
    WebPDecoderConfig config{};
    WebPInitDecoderConfig(&config);
    config.output.colorspace = pixels.channels == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = {pixels.row(top_) + ptrdiff_t{pixels.channels} * left_,
                            static_cast<int>(pixels.stride),
                            static_cast<size_t>(pixels.stride * (pixels.height - top_) -
                                                ptrdiff_t{pixels.channels} * left_)};
    // Newer libwebp reports a damaged alpha header as a want of memory.
    errno = 0;
    const VP8StatusCode status = WebPDecode(bytes.data(), bytes.size(), &config);
    if (status == VP8_STATUS_OUT_OF_MEMORY && errno == ENOMEM) {
      throw std::bad_alloc();
    }
    if (status != VP8_STATUS_OK) {
      throw failure(status);
    }
  }

 private:
  static constexpr size_t riff_head = 12;
  static constexpr size_t chunk_head = 8;
  static constexpr size_t frame_head = 16;

  void find_chunks() {
    bool animated = false;
    std::array<uint8_t, chunk_head + frame_head> head{};
    for (uint64_t at = riff_head; file_.read_at(at, head) >= chunk_head; head = {}) {
      const auto number = [&](size_t offset) {
        return static_cast<int>(little_endian(std::span(head).subspan(chunk_head + offset, 3)));
      };
      const std::string_view name = text_of(head).substr(0, 4);
      const uint64_t size = little_endian(std::span(head).subspan(4, 4));
      uint64_t step = chunk_head + size + size % 2;
      if (name == std::string_view("\0\0\0\0", 4)) {
        break;
      }
      if (name == "EXIF") {
        constexpr uint64_t most_read = 1 << 20;
        header_.orientation =
            exif_orientation(file_.read_part(at + chunk_head, std::min(size, most_read)))
                .value_or(header_.orientation);
      } else if (frame_.size > 0) {
        // Only metadata matters from here on.
      } else if (name == "VP8X") {
        has_alpha_ = (head[chunk_head] & 0x10) != 0;
        // Or more frames, any of which may be cut off.
        has_metadata_ = (head[chunk_head] & 0x0e) != 0;
        animated = (head[chunk_head] & 0x02) != 0;
        header_.width = number(4) + 1;
        header_.height = number(7) + 1;
      } else if (name == "ANMF") {
        is_misshapen_ |= !animated || frame_end_.has_value();
        frame_end_ = at + step;
        left_ = 2 * number(0);
        top_ = 2 * number(3);
        step = head.size();
      } else if (name == "ALPH") {
        alpha_at_ = at;
      } else if (name == "VP8 " || name == "VP8L") {
        frame_ = {at, chunk_head + size};
        is_misshapen_ |= animated != frame_end_.has_value();
      } else {
        is_misshapen_ |= at == riff_head;
      }
      at += step;
      chunks_end_ = at;
    }
  }

  /// What libwebp's own reader would refuse, short of damage after the first frame.
  void check_container() const {
    const uint64_t end = frame_.begin + frame_.size;
    // A writer that cannot go back leaves the size at 0.
    const uint64_t promised = little_endian(file_.read_part(4, 4));
    const bool is_size_wrong =
        promised != 0 &&
        (promised + chunk_head < end ||
         (promised + chunk_head > file_.size() && chunks_end_ == file_.size() && !has_metadata_));
    const bool fits_canvas =
        frame_end_
            ? left_ + features_.width <= header_.width && top_ + features_.height <= header_.height
            : header_.width == 0 ||
                  (features_.width == header_.width && features_.height == header_.height);
    if (is_misshapen_ || is_size_wrong || !fits_canvas || end > frame_end_.value_or(end)) {
      throw failure(VP8_STATUS_BITSTREAM_ERROR);
    }
  }

  [[nodiscard]] Error failure(VP8StatusCode status) const {
    file_.check();
    const bool cut = frame_.size == 0 ? status == VP8_STATUS_NOT_ENOUGH_DATA
                                      : frame_.begin + frame_.size > file_.size();
    return {ErrorCode::bad_data, cut ? "truncated WebP" : "damaged WebP"};
  }

  ByteReader& file_;
  /// The first chunk of pixels, with its head.
  struct {
    uint64_t begin = 0;
    uint64_t size = 0;
  } frame_;
  std::optional<uint64_t> alpha_at_;
  WebPBitstreamFeatures features_{};
  int left_ = 0;
  int top_ = 0;
  bool has_alpha_ = false;
  bool has_metadata_ = false;
  bool is_misshapen_ = false;
  /// Of an animation's first frame.
  std::optional<uint64_t> frame_end_;
  uint64_t chunks_end_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_webp(ByteReader& file, Luma luma) {
  return std::make_unique<WebpDecoder>(file, luma);
}

}  // namespace calotype
