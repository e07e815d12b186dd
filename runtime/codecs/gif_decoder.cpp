#include <fmt/core.h>
#include <gif_lib.h>

#include <algorithm>
#include <array>

#include <new>
#include <optional>
#include "runtime/codecs/lzw_check.h"
#include "runtime/codecs/other_formats.h"
#include "runtime/codecs/palette.h"

// Decodes the first frame of a GIF, with giflib.
namespace calotype {
namespace {

class GifDecoder final : public Decoder {
 public:
  GifDecoder(ByteReader& file, Luma luma) : file_(file) {
    int error = 0;
    codec_.reset(DGifOpen(this, read_bytes, &error));
    if (!codec_) {
      throw failure(error);
    }
    find_first_frame();
    const GifImageDesc& frame = codec_->Image;
    header_.format = Format::gif;
    header_.width = std::max(codec_->SWidth, frame.Left + frame.Width);
    header_.height = std::max(codec_->SHeight, frame.Top + frame.Height);
    header_.color = "palette";
    header_.progressive = frame.Interlace;
    header_.decoded_channels = 3;
    header_.luma = luma == Luma::pillow ? pillow_weights : cvtcolor_weights;
    if (frame.Width < 1 || frame.Height < 1) {
      throw Error(ErrorCode::bad_data, "damaged GIF (its first frame has no pixels)");
    }
  }

  void keep(const Extras& extras) override {
    if (extras.indices || (extras.alpha && has_transparency_)) {
      header_.decoded_channels = extras.indices ? 1 : 4;
    }
  }

  void decode(const MutableImageView& pixels) override {
    const GifImageDesc& frame = codec_->Image;
    const Palette palette = read_palette();
    // giflib has read the size of the codes last, and checked it.
    codes_.emplace(latest_byte_, int64_t{frame.Width} * frame.Height);
    std::vector<uint8_t> line(pixels.width, backdrop_);
    if (frame.Width < pixels.width || frame.Height < pixels.height) {
      for (int y = 0; y < pixels.height; ++y) {
        paint(line, palette, pixels.channels, pixels.row(y));
      }
    }
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame.Height; y += step) {
        require(DGifGetLine(codec_.get(), &line[frame.Left], frame.Width));
        if (codes_->has_failed()) {
          throw failure(D_GIF_ERR_IMAGE_DEFECT);
        }
        paint(line, palette, pixels.channels, pixels.row(frame.Top + y));
      }
    };
    if (!frame.Interlace) {
      read_rows(0, 1);
      return;
    }
    read_rows(0, 8);
    for (const int first : {4, 2, 1}) {
      read_rows(first, 2 * first);
    }
  }

 private:
  static int read_bytes(GifFileType* codec, GifByteType* bytes, int count) {
    GifDecoder& self = *static_cast<GifDecoder*>(codec->UserData);
    const auto wanted = static_cast<size_t>(count);
    const size_t got = self.file_.read({bytes, wanted});
    // After the last pixel giflib asks for the block of no bytes that ends the frame. If pixels are
    // still missing, it fails on that block.
    if (got == 0 && wanted == 1 && !std::exchange(self.hit_end_, true)) {
      bytes[0] = self.latest_byte_ = 0;
      return 1;
    }
    self.hit_end_ |= got < wanted;
    if (self.codes_) {
      self.codes_->add({bytes, got});
    } else if (got > 0) {
      self.latest_byte_ = bytes[got - 1];
    }
    return static_cast<int>(got);
  }

  void find_first_frame() {
    constexpr int most_records = 1 << 20;
    for (int records = 0; records < most_records; ++records) {
      GifRecordType record = UNDEFINED_RECORD_TYPE;
      // Some writers leave stray bytes between the records.
      if (DGifGetRecordType(codec_.get(), &record) != GIF_OK &&
          codec_->Error != D_GIF_ERR_WRONG_RECORD) {
        throw failure(codec_->Error);
      }
      if (record == IMAGE_DESC_RECORD_TYPE) {
        require(DGifGetImageDesc(codec_.get()));
        return;
      }
      if (record == TERMINATE_RECORD_TYPE) {
        throw failure(D_GIF_ERR_NO_IMAG_DSCR);
      }
      if (record == EXTENSION_RECORD_TYPE) {
        read_extension();
      }
    }
    throw failure(D_GIF_ERR_NO_IMAG_DSCR);
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    require(DGifGetExtension(codec_.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr && block[0] >= 4) {
      has_transparency_ = (block[1] & 1) != 0;
      backdrop_ = has_transparency_ ? block[4] : 0;
    }
    while (block != nullptr) {
      require(DGifGetExtensionNext(codec_.get(), &block));
    }
  }

  [[nodiscard]] Palette read_palette() const {
    const ColorMapObject* map =
        codec_->Image.ColorMap != nullptr ? codec_->Image.ColorMap : codec_->SColorMap;
    Palette palette{};
    for (int k = 0; k < std::ssize(palette); ++k) {
      if (map == nullptr) {
        palette[k].fill(k);
      } else if (k < map->ColorCount) {
        palette[k] = {map->Colors[k].Red, map->Colors[k].Green, map->Colors[k].Blue};
      }
      palette[k][3] = has_transparency_ && std::cmp_equal(k, backdrop_) ? 0 : 255;
    }
    return palette;
  }

  void require(int status) const {
    if (status != GIF_OK) {
      throw failure(codec_->Error);
    }
  }

  [[nodiscard]] Error failure(int code) const {
    file_.check();
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM) {
      throw std::bad_alloc();
    }
    const char* cause = GifErrorString(code);
    return {ErrorCode::bad_data,
            hit_end_ ? "truncated GIF"
                     : fmt::format("damaged GIF ({})", cause != nullptr ? cause : "no cause")};
  }

  ByteReader& file_;
  uint8_t latest_byte_ = 0;
  std::optional<LzwCheck> codes_;
  bool hit_end_ = false;
  bool has_transparency_ = false;
  /// The palette entry around a frame that is smaller than the picture: the transparent one, or 0.
  uint8_t backdrop_ = 0;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> codec_{
      nullptr, [](GifFileType* codec) { DGifCloseFile(codec, nullptr); }};
};

}  // namespace

std::unique_ptr<Decoder> open_gif(ByteReader& file, Luma luma) {
  return std::make_unique<GifDecoder>(file, luma);
}

}  // namespace calotype
