#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "runtime/base/files/byte_reader.h"
#include "runtime/base/files/format.h"
#include "runtime/codecs/fast_path.h"

// The interface that every image format's decoder has.
namespace calotype {

/// Rises whenever a file that was skipped may now be read, so that stored skips are tried again.
inline constexpr int reader_version = 3;

struct ImageHeader {
  Format format = Format::unknown;
  /// As stored, before the orientation is applied.
  int width = 0;
  int height = 0;
  /// As stored, such as "gray", "YCbCr" or "palette".
  std::string_view color;
  int bit_depth = 8;
  /// A progressive JPEG, or an interlaced PNG or GIF.
  bool progressive = false;
  /// EXIF's 1 to 8. Decoding can change it: a PNG may keep its EXIF after the pixels.
  int orientation = 1;

  /// decode() gives gray (1), or RGB (3) that becomes gray by `luma`.
  int decoded_channels = 1;
  /// Of each decoded sample. 2 is a uint16_t.
  int sample_bytes = 1;
  LumaWeights luma = cvtcolor_weights;
  /// What the decoder itself allocates in proportion to the image.
  size_t working_bytes = 0;

  /// Its compression changes the samples, or may.
  bool is_lossy = false;
  /// Each entry of its palette is the gray of its own index, as in a gray BMP.
  bool has_gray_ramp = false;
  /// These two are known after decoding. Varied bytes that belong to no pixel follow the last one.
  bool has_spare_bytes = false;
  /// The samples have 16 bits, but are all under 16,384, and only their high bytes were taken.
  bool is_dim = false;

  [[nodiscard]] int pixel_bytes() const { return decoded_channels * sample_bytes; }
};

/// What decode() is to give besides, where the file has it.
struct Extras {
  /// One channel of a palette's indices, or of gray values that are not scaled to 255.
  bool indices = false;
  bool sixteen_bits = false;
  /// A second or a fourth channel.
  bool alpha = false;
  /// That channel is only to lay the picture over white, which a fast path may do itself.
  bool is_over_white = false;
};

/// With the rounding of Pillow's alpha_composite.
constexpr uint32_t laid_over(uint32_t sample, uint32_t alpha, uint32_t ground = 255) {
  const uint32_t sum = sample * alpha + ground * (255 - alpha) + 128;
  return ((sum >> 8) + sum) >> 8;
}

/// Decodes one image. Its errors give the cause and leave the file's name to the caller.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  [[nodiscard]] const ImageHeader& header() const { return header_; }

  /// Asks for sides that are 2, 4 or 8 times shorter, rounded up. False if the format has no way.
  virtual bool reduce(int /*factor*/) { return false; }

  /// Changes the header's decoded channels and sample size to suit.
  virtual void keep(const Extras& /*extras*/) {}

  /// Fills `pixels`, which has that size, pixel_bytes() as its channels and no gaps. Call it once.
  virtual void decode(const MutableImageView& pixels) = 0;

  /// In place of decode(), for pixels that are in memory just as it would give them.
  [[nodiscard]] virtual std::optional<ImageView> in_place() const { return std::nullopt; }

  /// What decode_fast() holds in memory, at most; 0 if it would not try.
  [[nodiscard]] virtual size_t fast_path_bytes() const { return 0; }

  /// In place of decode(). If it gives up, it returns `library`, and decode() can still follow.
  /// If it uses the alpha up, it takes that channel from the header.
  virtual DecodePath decode_fast(const FastPath& /*fast*/) { return DecodePath::library; }

 protected:
  /// For the formats that OpenCV turns gray while it reads them.
  static LumaWeights weights_for(Luma luma) {
    return std::array{cvtcolor_weights, imread_weights, pillow_weights}[static_cast<size_t>(luma)];
  }

  ImageHeader header_;
};

/// For `gray`, a decoder may leave the colour out.
enum class Wanted { gray, color };

/// Reads the header of a source that was just opened. The content decides the format.
std::unique_ptr<Decoder> open_image(ByteReader& file, Luma luma, Wanted wanted = Wanted::gray);

ImageHeader read_image_header(ByteSource& source);

}  // namespace calotype
