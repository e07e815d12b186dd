#include "runtime/codecs/library_versions.h"

#include <avif/avif.h>
#include <fmt/core.h>
#include <gif_lib.h>
#include <isa-l.h>
#include <jconfig.h>
#include <libdeflate.h>
#include <png.h>
#include <tiffio.h>
#include <webp/decode.h>

#include <string_view>

namespace calotype {

std::vector<std::string> codec_library_versions() {
  constexpr int jpeg = LIBJPEG_TURBO_VERSION_NUMBER;
  const int webp = WebPGetDecoderVersion();
  // "LIBTIFF, Version 4.7.2", and then lines of copyright.
  std::string_view tiff = TIFFGetVersion();
  tiff = tiff.substr(0, tiff.find('\n'));
  return {
      fmt::format("libjpeg-turbo {}.{}.{}", jpeg / 1'000'000, jpeg / 1000 % 1000, jpeg % 1000),
      fmt::format("libpng {}", png_get_libpng_ver(nullptr)),
      fmt::format("libwebp {}.{}.{}", webp >> 16, webp >> 8 & 0xff, webp & 0xff),
      fmt::format("libavif {}", avifVersion()),
      fmt::format("libtiff {}", tiff.substr(tiff.rfind(' ') + 1)),
      fmt::format("giflib {}.{}.{}", GIFLIB_MAJOR, GIFLIB_MINOR, GIFLIB_RELEASE),
      fmt::format("libdeflate {}", LIBDEFLATE_VERSION_STRING),
      fmt::format("ISA-L {}.{}.{}", ISAL_MAJOR_VERSION, ISAL_MINOR_VERSION, ISAL_PATCH_VERSION),
  };
}

}  // namespace calotype
