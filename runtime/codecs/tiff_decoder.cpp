#include <fmt/core.h>
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <limits>
#include <new>

#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/codecs/other_formats.h"
#include "runtime/codecs/palette.h"

// Decodes the first page of a TIFF, with libtiff.
namespace calotype {
namespace {

Error unsupported_tiff(std::string_view kind) {
  return {ErrorCode::bad_data, fmt::format("{} is not supported", kind)};
}

/// Divides by the alpha, which is the last channel of `from`, and rounds down as Pillow does. `to`
/// may lack the alpha.
template <typename Sample>
void unpremultiply_tiff(const MutableImageView& from, const MutableImageView& to) {
  constexpr uint32_t opaque = std::numeric_limits<Sample>::max();
  const size_t colors = from.channels / sizeof(Sample) - 1;
  std::array<Sample, 4> pixel{};
  for (size_t k = 0; k < size_t{1} * to.width * to.height; ++k) {
    std::memcpy(pixel.data(), from.data + k * from.channels, from.channels);
    const uint32_t alpha = pixel[colors];
    for (size_t c = 0; c < colors; ++c) {
      pixel[c] = alpha == 0 ? 0 : std::min(pixel[c] * opaque / alpha, opaque);
    }
    std::memcpy(to.data + k * to.channels, pixel.data(), to.channels);
  }
}

class TiffDecoder final : public Decoder {
 public:
  TiffDecoder(ByteReader& file, Luma luma) : file_(file) {
    const bool is_canon_raw = text_of(file.head()).find("CR\2") == 8;
    open();
    if (!codec_) {
      throw failure();
    }
    // Raw files are TIFFs whose first picture is a preview.
    if (const uint8_t* version = nullptr;
        is_canon_raw || TIFFGetField(codec_.get(), TIFFTAG_DNGVERSION, &version) != 0) {
      throw unsupported_tiff("a camera's raw file");
    }
    // Some writers call their only picture a preview. A raw file has the real one below it.
    uint16_t subpictures = 0;
    const uint64_t* places = nullptr;
    TIFFGetField(codec_.get(), TIFFTAG_SUBIFD, &subpictures, &places);
    const bool is_alone = subpictures == 0 && TIFFLastDirectory(codec_.get()) != 0;
    while (!is_alone && (field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0) {
      if (TIFFReadDirectory(codec_.get()) == 0) {
        throw unsupported_tiff("a camera's raw file, or another TIFF that shows only a preview,");
      }
    }
    header_.format = Format::tiff;
    header_.luma = weights_for(luma);
    read_header();
  }

  void keep(const Extras& extras) override {
    const bool is_palette = header_.color == "palette";
    if (extras.indices && (is_palette || header_.decoded_channels == 1) &&
        16 % header_.bit_depth == 0) {
      has_plain_samples_ = true;
      header_.decoded_channels = 1;
    }
    if (has_plain_samples_) {
      header_.sample_bytes = extras.sixteen_bits && header_.bit_depth == 16 ? 2 : 1;
      const int colors = header_.decoded_channels;
      const uint16_t extra = samples_ > colors ? first_extra_sample() : EXTRASAMPLE_UNSPECIFIED;
      if (extra == EXTRASAMPLE_ASSOCALPHA && !is_palette) {
        premultiplied_bytes_ = (colors + 1) * header_.sample_bytes;
        header_.working_bytes += size_t{1} * header_.width * header_.height * premultiplied_bytes_;
      }
      const bool has_alpha = extra == EXTRASAMPLE_UNASSALPHA || premultiplied_bytes_ > 0;
      header_.decoded_channels += extras.alpha && has_alpha ? 1 : 0;
    }
  }

  void decode(const MutableImageView& pixels) override {
    message_ = {};
    if (!has_plain_samples_) {
      decode_through_rgba(pixels);
    } else if (premultiplied_bytes_ == 0) {
      decode_plain(pixels);
    } else {
      ImageBuffer buffer;
      const MutableImageView stored =
          buffer.reshape(pixels.width, pixels.height, premultiplied_bytes_);
      decode_plain(stored);
      header_.sample_bytes == 1 ? unpremultiply_tiff<uint8_t>(stored, pixels)
                                : unpremultiply_tiff<uint16_t>(stored, pixels);
    }
  }

 private:
  void decode_plain(const MutableImageView& pixels) {
    if (block_bytes_ > INT32_MAX) {
      throw Error(ErrorCode::too_large, "a strip of this TIFF is over 2 GiB");
    }
    ImageBuffer buffer;
    uint8_t* block = buffer.reshape(static_cast<int>(block_bytes_), 1, 1).data;
    const int planes = is_planar() ? pixels.channels / header_.sample_bytes : 1;
    for (int64_t top = 0; top < pixels.height; top += block_height_) {
      for (int64_t left = 0; left < pixels.width; left += block_width_) {
        stop_if_interrupted();
        for (int plane = 0; plane < planes; ++plane) {
          decode_block(pixels, static_cast<int>(left), static_cast<int>(top), plane, block);
        }
      }
    }
  }

  static TiffDecoder& of(void* handle) { return *static_cast<TiffDecoder*>(handle); }

  static tmsize_t read_bytes(thandle_t handle, void* bytes, tmsize_t count) {
    TiffDecoder& self = of(handle);
    const auto got = static_cast<tmsize_t>(self.file_.read_at(
        self.position_, {static_cast<uint8_t*>(bytes), static_cast<size_t>(count)}));
    self.position_ += got;
    self.hit_end_ = got < count;
    return got;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    TiffDecoder& self = of(handle);
    const uint64_t relative = from == SEEK_CUR ? self.position_ : self.file_.size();
    return self.position_ = offset + (from == SEEK_SET ? 0 : relative);
  }

  static int keep_message(TIFF* /*codec*/, void* handle, const char* /*module*/, const char* format,
                          va_list arguments) {
    auto& message = of(handle).message_;
    if (message[0] == '\0') {
      std::vsnprintf(message.data(), message.size(), format, arguments);
    }
    return 1;
  }

  void open() {
    const auto write = [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; };
    const auto close = [](thandle_t) { return 0; };
    const auto size = [](thandle_t handle) { return toff_t{of(handle).file_.size()}; };
#if TIFFLIB_VERSION >= 20221213
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) {
      throw std::bad_alloc();
    }
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    codec_.reset(TIFFClientOpenExt("TIFF", "rm", this, read_bytes, write, seek, close, size,
                                   nullptr, nullptr, options.get()));
#else
    // Before 4.5 the handlers are the whole process's.
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
    codec_.reset(
        TIFFClientOpen("TIFF", "rm", this, read_bytes, write, seek, close, size, nullptr, nullptr));
#endif
  }

  template <typename Value>
  [[nodiscard]] Value field(uint32_t tag, Value missing = 0) const {
    TIFFGetFieldDefaulted(codec_.get(), tag, &missing);
    return missing;
  }

  [[nodiscard]] bool is_planar() const {
    return field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  }
  [[nodiscard]] bool is_tiled() const { return TIFFIsTiled(codec_.get()) != 0; }

  /// What the sample after the colours is.
  [[nodiscard]] uint16_t first_extra_sample() const {
    uint16_t count = 0;
    const uint16_t* kinds = nullptr;
    return TIFFGetField(codec_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) != 0 && count > 0
               ? kinds[0]
               : EXTRASAMPLE_UNSPECIFIED;
  }

  [[nodiscard]] int side(uint32_t tag) const {
    return static_cast<int>(std::min<uint32_t>(field<uint32_t>(tag), INT32_MAX));
  }

  void read_header() {
    header_.width = side(TIFFTAG_IMAGEWIDTH);
    header_.height = side(TIFFTAG_IMAGELENGTH);
    header_.bit_depth = field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const int orientation = field<uint16_t>(TIFFTAG_ORIENTATION);
    header_.orientation = orientation >= 1 && orientation <= 8 ? orientation : 1;
    choose_color();

    block_width_ = side(is_tiled() ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH);
    block_height_ = side(is_tiled() ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    block_bytes_ = is_tiled() ? TIFFTileSize64(codec_.get()) : TIFFStripSize64(codec_.get());
    if (std::min({header_.width, header_.height, block_width_, block_height_}) < 1 ||
        block_bytes_ == 0) {
      throw failure();
    }
    const uint64_t area = uint64_t{1} * header_.width * header_.height;
    if (block_bytes_ / 16 > std::max<uint64_t>(area, 1 << 22)) {
      throw Error(ErrorCode::bad_data, "damaged TIFF (tiles far larger than the picture)");
    }
    // Compressed data, and a block for each plane.
    header_.working_bytes =
        file_.size() + (has_plain_samples_ ? block_bytes_ : 4 * (area + block_bytes_));
  }

  void choose_color() {
    const auto format = field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
      throw unsupported_tiff("TIFF with signed or floating-point samples");
    }
    samples_ = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const auto kind = field<uint16_t>(TIFFTAG_PHOTOMETRIC,
                                      samples_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    const bool gray = kind == PHOTOMETRIC_MINISBLACK || kind == PHOTOMETRIC_MINISWHITE;
    constexpr auto names = std::to_array<std::string_view>(
        {"gray", "gray", "RGB", "palette", "mask", "CMYK", "YCbCr", "other", "Lab"});
    header_.color = kind < names.size() ? names[kind] : "other";
    header_.decoded_channels = gray ? 1 : 3;
    const int colors = kind == PHOTOMETRIC_PALETTE ? 1 : header_.decoded_channels;
    // One more is an alpha, even if the file does not call it so.
    if (samples_ > (kind == PHOTOMETRIC_SEPARATED ? 4 : colors) + 1) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("a TIFF of {} bands is not supported; save the bands that you need "
                              "as gray or RGB",
                              samples_));
    }
    const auto compression = field<uint16_t>(TIFFTAG_COMPRESSION);
    header_.is_lossy = compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG;
    inverted_ = kind == PHOTOMETRIC_MINISWHITE;
    // libtiff's RGBA would multiply by the alpha, and round 16 bits.
    has_plain_samples_ = (gray || (kind == PHOTOMETRIC_RGB && samples_ >= 3)) &&
                         (header_.bit_depth == 8 || header_.bit_depth == 16) &&
                         compression != COMPRESSION_OJPEG;
    if (std::array<char, 1024> cause{};
        !has_plain_samples_ && TIFFRGBAImageOK(codec_.get(), cause.data()) == 0) {
      throw unsupported_tiff(fmt::format("this kind of TIFF ({})", printable(cause.data())));
    }
  }

  void decode_block(const MutableImageView& pixels, int left, int top, int plane, uint8_t* block) {
    // Some codecs leave the rest of a short block unwritten, and report no error.
    std::fill_n(block, block_bytes_, 0);
    TIFF* codec = codec_.get();
    const auto size = static_cast<tmsize_t>(block_bytes_);
    const tmsize_t got =
        is_tiled()
            ? TIFFReadEncodedTile(codec, TIFFComputeTile(codec, left, top, 0, plane), block, size)
            : TIFFReadEncodedStrip(codec, TIFFComputeStrip(codec, top, plane), block, size);
    const int rows = std::min(block_height_, pixels.height - top);
    const int columns = std::min(block_width_, pixels.width - left);
    const ptrdiff_t step = is_planar() ? 1 : samples_;
    const ptrdiff_t row_bytes = (step * block_width_ * header_.bit_depth + 7) / 8;
    if (got < row_bytes * rows) {
      throw failure();
    }
    for (int y = 0; y < rows; ++y) {
      for (int c = 0; c < (is_planar() ? 1 : pixels.channels / header_.sample_bytes); ++c) {
        copy_channel(block + row_bytes * y, c, step, columns, plane + c == 0 && inverted_,
                     pixels.row(top + y) + ptrdiff_t{left} * pixels.channels +
                         ptrdiff_t{plane + c} * header_.sample_bytes,
                     pixels.channels);
      }
    }
  }

  /// Takes `count` samples of a row, from number `first` on and `step` apart.
  void copy_channel(const uint8_t* row, ptrdiff_t first, ptrdiff_t step, int count, bool inverts,
                    uint8_t* to, ptrdiff_t pixel_bytes) const {
    const int bits = header_.bit_depth;
    const uint8_t flip = inverts ? (1 << std::min(bits, 8)) - 1 : 0;
    if (bits < 8) {
      for (int x = 0; x < count; ++x) {
        to[x * pixel_bytes] = packed_value(row, first + x * step, bits) ^ flip;
      }
      return;
    }
    // libtiff has put 16-bit samples in this machine's order, with the high byte last.
    const ptrdiff_t stored = bits / 8;
    for (int byte = 0; byte < header_.sample_bytes; ++byte) {
      const uint8_t* from = row + stored * (first + 1) - header_.sample_bytes + byte;
      for (int x = 0; x < count; ++x) {
        to[x * pixel_bytes + byte] = from[x * step * stored] ^ flip;
      }
    }
  }

  void decode_through_rgba(const MutableImageView& pixels) {
    std::vector<uint32_t> words(size_t{1} * pixels.width * pixels.height);
    // Asking for the file's own orientation gives the rows as they are stored.
    if (TIFFReadRGBAImageOriented(codec_.get(), pixels.width, pixels.height, words.data(),
                                  header_.orientation, 1) == 0) {
      throw failure();
    }
    for (size_t k = 0; k < words.size(); ++k) {
      for (int c = 0; c < pixels.channels; ++c) {
        pixels.data[k * pixels.channels + c] = words[k] >> (8 * c);
      }
    }
  }

  [[nodiscard]] Error failure() const {
    file_.check();
    // libtiff has no codes for its errors.
    if (const std::string_view words = message_.data();
        words.starts_with("No space for") || words.starts_with("Out of memory")) {
      throw std::bad_alloc();
    }
    if (hit_end_) {
      return {ErrorCode::bad_data, "truncated TIFF"};
    }
    return {ErrorCode::bad_data,
            message_[0] == '\0' ? "damaged TIFF"
                                : fmt::format("damaged TIFF ({})", printable(message_.data()))};
  }

  ByteReader& file_;
  uint64_t position_ = 0;
  bool hit_end_ = false;
  std::array<char, 200> message_{};
  int samples_ = 0;
  bool has_plain_samples_ = false;
  bool inverted_ = false;
  /// Of a pixel with its alpha, if the colours are multiplied by that; else 0.
  int premultiplied_bytes_ = 0;
  /// Of a strip or a tile.
  int block_width_ = 0;
  int block_height_ = 0;
  uint64_t block_bytes_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> codec_{nullptr, TIFFClose};
};

}  // namespace

std::unique_ptr<Decoder> open_tiff(ByteReader& file, Luma luma) {
  return std::make_unique<TiffDecoder>(file, luma);
}

}  // namespace calotype
