#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "calotype/io/format.h"
#include "calotype/io/input_file.h"

namespace calotype {

struct ImageHeader {
  Format format = Format::unknown;
  /// As stored, before the orientation is applied.
  int width = 0;
  int height = 0;
  /// As stored, such as "gray", "YCbCr" or "palette".
  std::string_view color;
  int bit_depth = 8;
  /// A progressive JPEG or an interlaced PNG.
  bool progressive = false;
  /// EXIF's 1 to 8. Decoding can change it: a PNG may keep its EXIF after the pixels.
  int orientation = 1;

  /// decode() gives gray (1), or RGB (3) that becomes gray by `luma`.
  int decoded_channels = 1;
  LumaWeights luma = cvtcolor_weights;
  /// What the decoder itself allocates in proportion to the image.
  size_t working_bytes = 0;
};

/// Decodes one image. Its errors give the cause and leave the file's name to the caller.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  [[nodiscard]] const ImageHeader& header() const { return header_; }

  /// Fills `pixels`, which has the header's size and decoded channels. Call it once.
  virtual void decode(const MutableImageView& pixels) = 0;

 protected:
  ImageHeader header_;
};

/// Reads the header of a file that was just opened. The content decides the format.
std::unique_ptr<Decoder> open_image(InputFile& file, Luma luma);

}  // namespace calotype
