#include <fmt/core.h>
#include <zlib.h>

#include <new>

#include "calotype/io/png.h"
#include "calotype/io/png_errors.h"

namespace calotype {
namespace {

bool try_append(std::vector<uint8_t>& file, const uint8_t* bytes, size_t count) noexcept {
  try {
    file.insert(file.end(), bytes, bytes + count);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void append(png_structp codec, png_bytep bytes, size_t count) {
  if (!try_append(*static_cast<std::vector<uint8_t>*>(png_get_io_ptr(codec)), bytes, count)) {
    png_error(codec, "out of memory");
  }
}

}  // namespace

std::vector<uint8_t> encode_png(const ImageView& image) {
  std::vector<uint8_t> file;
  file.reserve(image.row_bytes() * image.height);
  ErrorTrap trap;
  png_structp codec = nullptr;
  png_infop info = nullptr;
  const bool encoded = trap.attempt([&] {
    codec =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, &trap, trap_png_error, ignore_png_warning);
    info = png_create_info_struct(codec);
    if (info == nullptr) {
      trap.fail("out of memory");
    }
    png_set_write_fn(codec, &file, append, [](png_structp /*codec*/) {});
    png_set_user_limits(codec, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(codec, info, image.width, image.height, 8,
                 image.channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    // Photos have few repeats, so searching for them would cost much and save little.
    png_set_filter(codec, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    png_set_compression_level(codec, Z_BEST_SPEED);
    png_set_compression_strategy(codec, Z_RLE);
    png_write_info(codec, info);
    for (int y = 0; y < image.height; ++y) {
      png_write_row(codec, image.row(y));
    }
    png_write_end(codec, nullptr);
  });
  png_destroy_write_struct(&codec, &info);
  if (!encoded) {
    throw Error(ErrorCode::internal, fmt::format("cannot encode PNG: {}", trap.message()));
  }
  return file;
}

}  // namespace calotype
