#include "calotype/io/decoder.h"

#include <fmt/core.h>

#include "calotype/io/jpeg.h"
#include "calotype/io/png.h"

namespace calotype {

std::unique_ptr<Decoder> open_image(InputFile& file, Luma luma) {
  if (file.head().empty()) {
    throw Error(ErrorCode::bad_data, "empty file");
  }
  switch (const Format format = format_of(file.head())) {
    case Format::jpeg:
      return open_jpeg(file, luma);
    case Format::png:
      return open_png(file, luma);
    case Format::unknown:
      throw Error(ErrorCode::bad_data, "not a JPEG or PNG image");
    default:
      throw Error(ErrorCode::bad_data,
                  fmt::format("{} is not supported, only JPEG and PNG", name(format)));
  }
}

}  // namespace calotype
