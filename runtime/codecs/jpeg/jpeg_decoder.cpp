#include <fmt/core.h>
#include <jconfig.h>  // The numbers of jerror.h's messages depend on its JPEG_LIB_VERSION.
#include <jerror.h>

#include <algorithm>
#include <array>
#include <new>

#include "runtime/base/interruption.h"
#include "runtime/codecs/exif.h"
#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/jpeg/jpeg_ending.h"
#include "runtime/codecs/jpeg/jpeg_errors.h"
#include "runtime/codecs/jpeg/jpeg_fast_path.h"
#include "runtime/codecs/jpeg/jpeg_spares.h"

// Decodes a JPEG: by the fast path where that applies, and with libjpeg otherwise.
namespace calotype {
namespace {

/// Real files have about ten. Each costs a pass over the whole image.
constexpr int most_scans = 1000;
constexpr int most_usual_scans = 24;
constexpr uint64_t longest_jpeg_header = 256 << 20;

/// Stored inks are inverted, as Adobe writes them and as OpenCV and Pillow both assume.
void cmyk_to_rgb(const uint8_t* inks, uint8_t* rgb, int width, Luma luma) {
  for (int x = 0; x < width; ++x, inks += 4, rgb += 3) {
    const int k = inks[3];
    for (int c = 0; c < 3; ++c) {
      const int covered = (255 - inks[c]) * k;
      rgb[c] =
          static_cast<uint8_t>(k - (luma == Luma::pillow ? (covered + 127) / 255 : covered >> 8));
    }
  }
}

class JpegDecoder final : public Decoder {
 public:
  JpegDecoder(ByteReader& file, Luma luma, Wanted wanted)
      : file_(file), luma_(luma), wanted_(wanted) {
    codec_.err = &errors_;
    codec_.client_data = this;
    errors_.emit_message = on_message;
    source_.init_source = [](j_decompress_ptr /*codec*/) {};
    source_.term_source = source_.init_source;
    source_.fill_input_buffer = refill;
    source_.skip_input_data = skip;
    source_.resync_to_restart = jpeg_resync_to_restart;
    monitor_.progress_monitor = watch_progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() override { detail::close_decompressor(codec_); }

  void read_header() {
    bool multiple_scans = false;
    const bool read = errors_.trap.attempt([&] {
      detail::open_decompressor(codec_);
      codec_.src = &source_;
      codec_.progress = &monitor_;
      jpeg_save_markers(&codec_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&codec_, TRUE);
      multiple_scans = jpeg_has_multiple_scans(&codec_) != 0;
    });
    if (codec_.data_precision == 12) {
      throw Error(ErrorCode::bad_data, "12-bit JPEG is not supported");
    }
    if (!read) {
      throw failure();
    }
    header_.format = Format::jpeg;
    header_.is_lossy = true;
    header_.width = static_cast<int>(codec_.image_width);
    header_.height = static_cast<int>(codec_.image_height);
    header_.progressive = codec_.progressive_mode != 0;
    if (multiple_scans) {
      header_.working_bytes =
          sizeof(JCOEF) * codec_.num_components * header_.width * header_.height;
    }
    choose_color();
    for (const auto* marker = codec_.marker_list; marker != nullptr; marker = marker->next) {
      if (const auto orientation = exif_orientation({marker->data, marker->data_length})) {
        header_.orientation = *orientation;
        break;
      }
    }
  }

  bool reduce(int factor) override {
    codec_.scale_num = 1;
    codec_.scale_denom = factor;
    return true;
  }

  void decode(const MutableImageView& pixels) override {
    std::vector<uint8_t> inks(codec_.out_color_space == JCS_CMYK ? size_t{4} * pixels.width : 0);
    const bool decoded = errors_.trap.attempt([&] {
      jpeg_start_decompress(&codec_);
      inks.empty() ? read_rows(pixels) : read_ink_rows(pixels, inks.data());
    });
    if (!decoded || (hit_end_ && !all_scans_arrived())) {
      throw failure();
    }
    note_end_of_pixels();
    if (end_of_pixels_) {
      const detail::JpegEnding ending = detail::ending_at(file_, *end_of_pixels_, zeros_are_flat());
      if (ending == detail::JpegEnding::filled_in) {
        throw Error(ErrorCode::bad_data,
                    "damaged or truncated JPEG (filler stands in for the end of its data)");
      }
      if (ending == detail::JpegEnding::more_scan) {
        throw Error(ErrorCode::bad_data,
                    "damaged JPEG (the image data does not end where the picture does)");
      }
      header_.has_spare_bytes = ending == detail::JpegEnding::spare_bytes;
    }
    file_.check();
  }

  [[nodiscard]] size_t fast_path_bytes() const override {
    const bool ycc = codec_.jpeg_color_space == JCS_YCbCr;
    const bool suits = (ycc || codec_.jpeg_color_space == JCS_GRAYSCALE) && !hit_end_ &&
                       file_.size() <= largest_fast_file;
    return suits ? 2 * file_.size() : 0;
  }

  DecodePath decode_fast(const FastPath& fast) override {
    if (fast_path_bytes() == 0) {
      return DecodePath::library;
    }
    // libjpeg goes on from where it stands, if the fast path gives up.
    const size_t consumed = chunk_.size() - source_.bytes_in_buffer;
    chunk_ = file_.extend();
    source_.next_input_byte = chunk_.data() + consumed;
    source_.bytes_in_buffer = chunk_.size() - consumed;
    // A header of several chunks is no longer in memory.
    const std::vector<uint8_t> again = file_.read_part(0, chunk_start_ == 0 ? 0 : file_.size());
    file_.check();
    return detail::decode_jpeg(chunk_start_ == 0 ? chunk_ : again,
                               static_cast<int>(codec_.scale_denom), fast);
  }

 private:
  template <typename Codec>
  static JpegDecoder& of(Codec codec) {
    return *static_cast<JpegDecoder*>(codec->client_data);
  }

  /// At the end of the file it supplies an end marker. libjpeg then warns if pixels are missing.
  static boolean refill(j_decompress_ptr codec) {
    static constexpr std::array<uint8_t, 2> end_marker = {0xff, JPEG_EOI};
    JpegDecoder& self = of(codec);
    self.zeros_before_chunk_ = self.zeros_ending(self.chunk_);
    self.chunk_start_ += self.chunk_.size();
    if (self.codec_.input_scan_number == 0 && self.chunk_start_ > longest_jpeg_header) {
      self.errors_.trap.fail("no picture in its first 256 MiB");
    }
    self.chunk_ = self.file_.next();
    if (self.chunk_.empty()) {
      self.hit_end_ = true;
      self.chunk_ = end_marker;
    }
    self.source_.next_input_byte = self.chunk_.data();
    self.source_.bytes_in_buffer = self.chunk_.size();
    return TRUE;
  }

  static void skip(j_decompress_ptr codec, long count) {
    jpeg_source_mgr& source = *codec->src;
    for (size_t left = std::max(count, 0L); left > 0;) {
      if (source.bytes_in_buffer == 0) {
        refill(codec);
      }
      const size_t step = std::min(left, source.bytes_in_buffer);
      source.next_input_byte += step;
      source.bytes_in_buffer -= step;
      left -= step;
    }
  }

  [[nodiscard]] uint64_t position() const {
    return chunk_start_ + chunk_.size() - source_.bytes_in_buffer;
  }

  void note_end_of_pixels() {
    if (codec_.unread_marker != JPEG_EOI && jpeg_input_complete(&codec_) == 0) {
      end_of_pixels_ = position() - (codec_.unread_marker == 0 ? 0 : 2);
    }
  }

  /// Whether the shortest codes say "no change" and "end of block".
  [[nodiscard]] bool zeros_are_flat() const {
    const auto starts_with_zero = [](const JHUFF_TBL* table) {
      return table == nullptr || table->huffval[0] == 0;
    };
    return std::ranges::all_of(codec_.dc_huff_tbl_ptrs, starts_with_zero) &&
           std::ranges::all_of(codec_.ac_huff_tbl_ptrs, starts_with_zero);
  }

  /// libjpeg calls it before each step of its work.
  static void watch_progress(j_common_ptr codec) {
    JpegDecoder& self = of(codec);
    const jpeg_decompress_struct& state = self.codec_;
    if (is_interrupted()) {
      self.errors_.trap.fail("interrupted");
    }
    // Counting ahead spares decoding a thousand scans before the refusal.
    if (state.input_scan_number > most_scans ||
        (state.input_scan_number > most_usual_scans &&
         !std::exchange(self.has_counted_scans_, true) &&
         detail::has_more_scans_than(most_scans - state.input_scan_number, self.file_,
                                     self.position()))) {
      self.errors_.trap.fail("over 1000 scans");
    }
    // With several scans libjpeg reads on to an end marker, and would stumble over a trailer.
    if (self.header_.working_bytes > 0 && state.input_iMCU_row == state.total_iMCU_rows &&
        jpeg_input_complete(&self.codec_) == 0 && self.all_scans_arrived() &&
        !detail::has_further_scan(self.file_,
                                  self.position() - (state.unread_marker == 0 ? 0 : 2))) {
      self.note_end_of_pixels();
      self.codec_.unread_marker = JPEG_EOI;
    }
  }

  /// After a warning libjpeg carries on and invents the pixels that it lacks.
  static void on_message(j_common_ptr codec, int level) {
    const int code = codec->err->msg_code;
    if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
        code == JWRN_NOT_SEQUENTIAL) {
      return;
    }
    if (code != JWRN_EXTRANEOUS_DATA) {
      JpegErrors::fail(codec);
    }
    JpegDecoder& self = of(codec);
    const int skipped = codec->err->msg_parm.i[0];
    const bool ends_picture = codec->err->msg_parm.i[1] == JPEG_EOI &&
                              self.codec_.input_iMCU_row == self.codec_.total_iMCU_rows;
    if (ends_picture && !self.hit_end_) {
      self.end_of_pixels_ = self.position() - 2 - skipped;
    } else if (self.codec_.input_scan_number > 0 && !self.is_filler(skipped)) {
      self.errors_.trap.fail("the image data does not end where the picture does");
    }
  }

  /// Whether the bytes just skipped on the way to a marker inside the picture are harmless. Damage
  /// often makes a scan finish early, with data still unread.
  [[nodiscard]] bool is_filler(size_t skipped) const {
    constexpr size_t read_ahead = 32;
    const auto consumed = chunk_.first(chunk_.size() - source_.bytes_in_buffer);
    const size_t zeros = zeros_ending(consumed);
    // Zeros that began well inside the picture stand in for data that never arrived.
    if (zeros > skipped + read_ahead) {
      return false;
    }
    return hit_end_ ? zeros >= skipped
                    : !detail::looks_compressed(consumed.last(std::min(skipped, consumed.size())));
  }

  /// The length of the run of zeros at the end of `start`, a first part of the current chunk.
  [[nodiscard]] size_t zeros_ending(std::span<const uint8_t> start) const {
    size_t zeros = 0;
    while (zeros < start.size() && start[start.size() - 1 - zeros] == 0) {
      ++zeros;
    }
    return zeros == start.size() ? zeros + zeros_before_chunk_ : zeros;
  }

  void choose_color() {
    J_COLOR_SPACE output = JCS_RGB;
    switch (codec_.jpeg_color_space) {
      case JCS_GRAYSCALE:
        header_.color = "gray";
        output = JCS_GRAYSCALE;
        break;
      case JCS_YCbCr:
        header_.color = "YCbCr";
        // For gray output libjpeg skips the chroma's inverse DCT and upsampling.
        output = luma_ == Luma::pillow || wanted_ == Wanted::color ? JCS_RGB : JCS_GRAYSCALE;
        header_.luma = pillow_weights;
        break;
      case JCS_RGB:
        header_.color = "RGB";
        header_.luma = luma_ == Luma::bt601 ? cvtcolor_weights : pillow_weights;
        break;
      case JCS_CMYK:
      case JCS_YCCK:
        header_.color = codec_.jpeg_color_space == JCS_CMYK ? "CMYK" : "YCCK";
        output = JCS_CMYK;
        header_.luma = luma_ == Luma::pillow ? pillow_weights : imread_weights;
        break;
      default:
        throw Error(ErrorCode::bad_data,
                    fmt::format("JPEG with {} components is not supported", codec_.num_components));
    }
    codec_.out_color_space = output;
    header_.decoded_channels = output == JCS_GRAYSCALE ? 1 : 3;
  }

  void read_rows(const MutableImageView& pixels) {
    std::array<JSAMPROW, 16> rows{};
    while (codec_.output_scanline < codec_.output_height) {
      const auto top = static_cast<int>(codec_.output_scanline);
      const int count = std::min<int>(rows.size(), pixels.height - top);
      for (int i = 0; i < count; ++i) {
        rows[i] = pixels.row(top + i);
      }
      jpeg_read_scanlines(&codec_, rows.data(), count);
    }
  }

  void read_ink_rows(const MutableImageView& pixels, uint8_t* inks) {
    for (int y = 0; y < pixels.height; ++y) {
      jpeg_read_scanlines(&codec_, &inks, 1);
      cmyk_to_rgb(inks, pixels.row(y), pixels.width, luma_);
    }
  }

  /// Whether a file that ended early lacks only its end marker. libjpeg does not warn when the cut
  /// falls between two scans, or anywhere in arithmetic coding.
  [[nodiscard]] bool all_scans_arrived() const {
    for (int c = 0; c < codec_.num_components; ++c) {
      const bool seen = codec_.comp_info[c].quant_table != nullptr;
      const bool refined =
          codec_.coef_bits == nullptr ||
          std::ranges::all_of(codec_.coef_bits[c], [](int missing) { return missing == 0; });
      if (!seen || !refined) {
        return false;
      }
    }
    return codec_.arith_code == 0;
  }

  [[nodiscard]] Error failure() const {
    stop_if_interrupted();
    file_.check();
    if (hit_end_) {
      return {ErrorCode::bad_data, "truncated JPEG"};
    }
    switch (errors_.msg_code) {
      case JERR_OUT_OF_MEMORY:
        throw std::bad_alloc();
      case JERR_SOF_UNSUPPORTED:
        return {ErrorCode::bad_data, "lossless and hierarchical JPEG are not supported"};
      default:
        return {ErrorCode::bad_data, fmt::format("damaged JPEG ({})", errors_.trap.message())};
    }
  }

  ByteReader& file_;
  Luma luma_;
  Wanted wanted_;
  JpegErrors errors_;
  jpeg_source_mgr source_{};
  jpeg_progress_mgr monitor_{};
  jpeg_decompress_struct codec_{};
  std::span<const uint8_t> chunk_;
  size_t zeros_before_chunk_ = 0;
  bool hit_end_ = false;
  bool has_counted_scans_ = false;
  uint64_t chunk_start_ = 0;
  /// Give or take the few bytes that libjpeg reads ahead.
  std::optional<uint64_t> end_of_pixels_;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(ByteReader& file, Luma luma, Wanted wanted) {
  auto decoder = std::make_unique<JpegDecoder>(file, luma, wanted);
  decoder->read_header();
  return decoder;
}

}  // namespace calotype
