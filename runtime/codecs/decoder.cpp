#include "runtime/codecs/decoder.h"

#include <fmt/core.h>

#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/other_formats.h"
#include "runtime/codecs/png/png.h"

namespace calotype {

std::unique_ptr<Decoder> open_image(ByteReader& file, Luma luma, Wanted wanted) {
  if (file.head().empty()) {
    throw Error(ErrorCode::bad_data, "empty file");
  }
  switch (const Format format = format_of(file.head())) {
    case Format::jpeg:
      return open_jpeg(file, luma, wanted);
    case Format::png:
      // OpenCV's rule changes only the gray.
      return open_png(file, wanted == Wanted::color && luma == Luma::opencv ? Luma::bt601 : luma);
    case Format::gif:
      return open_gif(file, luma);
    case Format::webp:
      return open_webp(file, luma);
    case Format::tiff:
      return open_tiff(file, luma);
    case Format::bmp:
      return open_bmp(file, luma);
    case Format::avif:
      return open_avif(file, luma);
    case Format::pnm:
      return open_pnm(file, luma);
    case Format::unknown:
      throw Error(ErrorCode::bad_data,
                  "not a JPEG or PNG image, nor WebP, AVIF, TIFF, BMP, GIF or PNM");
    default:
      throw Error(ErrorCode::bad_data, fmt::format("{} is not supported", name(format)));
  }
}

ImageHeader read_image_header(ByteSource& source) {
  ByteReader reader(source, ByteReader::header_chunk);
  return open_image(reader, Luma::bt601)->header();
}

}  // namespace calotype
