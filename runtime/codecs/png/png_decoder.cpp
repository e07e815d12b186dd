#include <fmt/core.h>
#include <png.h>

#include <new>

#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/codecs/error_trap.h"
#include "runtime/codecs/exif.h"
#include "runtime/codecs/png/plain_png.h"
#include "runtime/codecs/png/png.h"

// Decodes a PNG: by the fast path where that applies, and with libpng otherwise.
namespace calotype {
namespace {

[[noreturn]] void trap_png_error(png_structp codec, png_const_charp message) {
  static_cast<ErrorTrap*>(png_get_error_ptr(codec))->fail(message);
}

void ignore_png_warning(png_structp /*codec*/, png_const_charp /*message*/) {}

std::string_view color_name(int color_type) {
  switch (color_type) {
    case PNG_COLOR_TYPE_GRAY:
      return "gray";
    case PNG_COLOR_TYPE_GRAY_ALPHA:
      return "gray+alpha";
    case PNG_COLOR_TYPE_PALETTE:
      return "palette";
    case PNG_COLOR_TYPE_RGB:
      return "RGB";
    default:
      return "RGBA";
  }
}

class PngDecoder final : public Decoder {
 public:
  PngDecoder(ByteReader& file, Luma luma) : file_(file), luma_(luma) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() override { png_destroy_read_struct(&codec_, &info_, nullptr); }

  void read_header() {
    const bool read = trap_.attempt([&] {
      codec_ =
          png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap_, trap_png_error, ignore_png_warning);
      info_ = png_create_info_struct(codec_);
      if (info_ == nullptr) {
        trap_.fail("out of memory");
      }
      png_set_read_fn(codec_, this, read_bytes);
      // The caller has its own limit, and a better message.
      png_set_user_limits(codec_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      ignore_metadata();
      png_read_info(codec_, info_);
    });
    if (!read) {
      throw failure();
    }
    header_.format = Format::png;
    header_.width = static_cast<int>(png_get_image_width(codec_, info_));
    header_.height = static_cast<int>(png_get_image_height(codec_, info_));
    header_.color = color_name(png_get_color_type(codec_, info_));
    header_.bit_depth = png_get_bit_depth(codec_, info_);
    header_.progressive = png_get_interlace_type(codec_, info_) != PNG_INTERLACE_NONE;
    header_.decoded_channels = has_color() && luma_ != Luma::opencv ? 3 : 1;
    header_.luma = luma_ == Luma::pillow ? pillow_weights : cvtcolor_weights;
    read_orientation();
  }

  void keep(const Extras& extras) override {
    const int type = png_get_color_type(codec_, info_);
    is_over_white_ = extras.is_over_white;
    keeps_indices_ = extras.indices && (type == PNG_COLOR_TYPE_PALETTE || !has_color());
    keeps_alpha_ = extras.alpha && ((type & PNG_COLOR_MASK_ALPHA) != 0 ||
                                    png_get_valid(codec_, info_, PNG_INFO_tRNS) != 0);
    header_.decoded_channels =
        (keeps_indices_ ? 1 : header_.decoded_channels) + (keeps_alpha_ ? 1 : 0);
    header_.sample_bytes = extras.sixteen_bits && header_.bit_depth == 16 ? 2 : 1;
  }

  void decode(const MutableImageView& pixels) override {
    const bool decoded = trap_.attempt([&] {
      keeps_indices_ ? png_set_packing(codec_) : png_set_expand(codec_);
      if (!keeps_alpha_) {
        png_set_strip_alpha(codec_);
      }
      header_.sample_bytes == 2 ? png_set_swap(codec_) : png_set_strip_16(codec_);
      if (has_color() && luma_ == Luma::opencv) {
        // What imread asks for. With a gamma chunk, libpng mixes in linear light.
        png_set_rgb_to_gray(codec_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
      }
      const int passes = png_set_interlace_handling(codec_);
      png_read_update_info(codec_, info_);
      if (png_get_rowbytes(codec_, info_) != pixels.row_bytes()) {
        trap_.fail("unexpected row size");
      }
      for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < pixels.height; ++y) {
          if (y % 64 == 0 && is_interrupted()) {
            trap_.fail("interrupted");
          }
          png_read_row(codec_, pixels.row(y), nullptr);
        }
      }
    });
    if (!decoded) {
      throw failure();
    }
    // The pixels and their checksums are in; a fault after them harms nothing.
    trap_.attempt([&] { png_read_end(codec_, info_); });
    file_.check();
    read_orientation();
  }

  [[nodiscard]] size_t fast_path_bytes() const override {
    const bool mixes_in_linear_light =
        has_color() && luma_ == Luma::opencv &&
        png_get_valid(codec_, info_, PNG_INFO_gAMA | PNG_INFO_sRGB) != 0;
    // libpng makes gray before the alpha is used, and knows a colour that stands for none.
    const int type = png_get_color_type(codec_, info_);
    const bool needs_library_for_alpha =
        keeps_alpha_ && (!is_over_white_ || type == PNG_COLOR_TYPE_GRAY ||
                         type == PNG_COLOR_TYPE_RGB || (has_color() && luma_ == Luma::opencv));
    const size_t filtered = (1 + png_get_rowbytes(codec_, info_)) * header_.height;
    const bool suits = header_.bit_depth == 8 && !header_.progressive && !mixes_in_linear_light &&
                       !needs_library_for_alpha &&
                       std::max<size_t>(file_.size(), filtered) <= largest_fast_file;
    return suits ? 2 * file_.size() + filtered : 0;
  }

  DecodePath decode_fast(const FastPath& fast) override {
    if (fast_path_bytes() == 0) {
      return DecodePath::library;
    }
    const std::span<const uint8_t> rest = file_.extend();
    file_.check();
    // libpng has read the first IDAT's length and name.
    const size_t from_first_idat = file_.uncopied().size() + 8;
    const int colors = fast.pixels.channels - (keeps_alpha_ ? 1 : 0);
    const FastPath opaque{{fast.pixels.data, fast.pixels.width, fast.pixels.height, colors},
                          fast.needed,
                          fast.isa,
                          fast.workspace};
    const bool is_done = from_first_idat <= rest.size() &&
                         detail::decode_plain_png({png_get_channels(codec_, info_), palette(),
                                                   rest.last(from_first_idat), keeps_alpha_},
                                                  opaque);
    header_.decoded_channels = is_done ? colors : header_.decoded_channels;
    return is_done ? DecodePath::png : DecodePath::library;
  }

 private:
  [[nodiscard]] std::optional<std::array<uint32_t, 256>> palette() const {
    if (png_get_color_type(codec_, info_) != PNG_COLOR_TYPE_PALETTE || keeps_indices_) {
      return std::nullopt;
    }
    png_colorp colors = nullptr;
    int count = 0;
    png_get_PLTE(codec_, info_, &colors, &count);
    std::array<uint32_t, 256> words{};
    png_bytep alphas = nullptr;
    int alpha_count = 0;
    if (keeps_alpha_) {
      png_get_tRNS(codec_, info_, &alphas, &alpha_count, nullptr);
    }
    for (int k = 0; k < count; ++k) {
      const uint32_t alpha = k < alpha_count ? alphas[k] : 255;
      words.at(k) = laid_over(colors[k].red, alpha) | laid_over(colors[k].green, alpha) << 8 |
                    laid_over(colors[k].blue, alpha) << 16;
    }
    return words;
  }

  static void read_bytes(png_structp codec, png_bytep bytes, size_t count) {
    PngDecoder& self = *static_cast<PngDecoder*>(png_get_io_ptr(codec));
    if (self.file_.read({bytes, count}) < count) {
      self.hit_end_ = true;
      self.trap_.fail("truncated");
    }
  }

  /// Text and colour profiles cost time, can be damaged, and must not affect the pixels.
  void ignore_metadata() {
    const auto keep = [&](const char* chunk) {
      png_set_keep_unknown_chunks(codec_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<png_const_bytep>(chunk), 1);
    };
    png_set_keep_unknown_chunks(codec_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    keep("eXIf");
    if (luma_ == Luma::opencv) {
      keep("gAMA");
      keep("sRGB");
      keep("sBIT");
    }
  }

  [[nodiscard]] bool has_color() const {
    return (png_get_color_type(codec_, info_) & PNG_COLOR_MASK_COLOR) != 0;
  }

  void read_orientation() {
    png_uint_32 size = 0;
    png_bytep block = nullptr;
    if (png_get_eXIf_1(codec_, info_, &size, &block) != 0) {
      header_.orientation = exif_orientation({block, size}).value_or(1);
    }
  }

  [[nodiscard]] Error failure() const {
    stop_if_interrupted();
    file_.check();
    // libpng has no codes for its errors.
    if (trap_.message().find("memory") != std::string_view::npos) {
      throw std::bad_alloc();
    }
    return {ErrorCode::bad_data, hit_end_
                                     ? "truncated PNG"
                                     : fmt::format("damaged PNG ({})", printable(trap_.message()))};
  }

  ByteReader& file_;
  Luma luma_;
  ErrorTrap trap_;
  png_structp codec_ = nullptr;
  png_infop info_ = nullptr;
  bool hit_end_ = false;
  bool keeps_indices_ = false;
  bool keeps_alpha_ = false;
  bool is_over_white_ = false;
};

}  // namespace

std::unique_ptr<Decoder> open_png(ByteReader& file, Luma luma) {
  auto decoder = std::make_unique<PngDecoder>(file, luma);
  decoder->read_header();
  return decoder;
}

}  // namespace calotype
