#include <fmt/core.h>

#include <new>

#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/jpeg/jpeg_errors.h"

// Writes a JPEG, with libjpeg.
namespace calotype {
namespace {

/// Collects libjpeg's output in a vector that doubles when it is full.
struct VectorDestination : jpeg_destination_mgr {
  explicit VectorDestination(size_t first_size) : jpeg_destination_mgr(), bytes(first_size) {
    next_output_byte = bytes.data();
    free_in_buffer = bytes.size();
    init_destination = [](j_compress_ptr /*codec*/) {};
    term_destination = init_destination;
    empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      if (!static_cast<VectorDestination*>(codec->dest)->grow()) {
        static_cast<JpegErrors*>(codec->err)->trap.fail("out of memory");
      }
      return TRUE;
    };
  }

  bool grow() noexcept {
    const size_t used = bytes.size();
    try {
      bytes.resize(2 * used);
    } catch (const std::bad_alloc&) {
      return false;
    }
    next_output_byte = &bytes[used];
    free_in_buffer = used;
    return true;
  }

  std::vector<uint8_t> bytes;
};

}  // namespace

std::vector<uint8_t> encode_jpeg(const ImageView& image, int quality) {
  VectorDestination destination(1024 + image.row_bytes() * image.height / 4);
  JpegErrors errors;
  jpeg_compress_struct codec{};
  codec.err = &errors;
  const bool encoded = errors.trap.attempt([&] {
    jpeg_create_compress(&codec);
    codec.dest = &destination;
    codec.image_width = image.width;
    codec.image_height = image.height;
    codec.input_components = image.channels;
    codec.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, quality, TRUE);
    jpeg_start_compress(&codec, TRUE);
    for (int y = 0; y < image.height; ++y) {
      auto* row = const_cast<uint8_t*>(image.row(y));
      jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
  });
  jpeg_destroy_compress(&codec);
  if (!encoded) {
    throw Error(ErrorCode::internal, fmt::format("cannot encode JPEG: {}", errors.trap.message()));
  }
  destination.bytes.resize(destination.bytes.size() - destination.free_in_buffer);
  return std::move(destination.bytes);
}

}  // namespace calotype
