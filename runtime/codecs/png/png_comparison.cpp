#include <array>
#include <string_view>

#include "runtime/codecs/png/png.h"
#include "runtime/codecs/png/png_chunk.h"

// Tells whether two PNG files differ only in their compression.
namespace calotype {
namespace {

/// The signature and IHDR.
constexpr size_t png_head_bytes = 33;

bool has_only_image_data(ByteReader& file) {
  for (uint64_t at = png_head_bytes;;) {
    std::array<uint8_t, 8> start{};
    file.read_at(at, start);
    const std::string_view name = detail::png_chunk_name(start.data());
    if (name != "IDAT") {
      return name == "IEND" && at + detail::png_chunk_frame == file.size();
    }
    at += detail::png_chunk_frame + detail::big_endian_at(start.data());
  }
}

std::vector<uint8_t> pixels_of(ByteReader& file) {
  const std::unique_ptr<Decoder> decoder = open_png(file, Luma::bt601);
  const ImageHeader& header = decoder->header();
  std::vector<uint8_t> pixels(size_t{1} * header.width * header.height * header.decoded_channels);
  decoder->decode({pixels.data(), header.width, header.height, header.decoded_channels});
  return pixels;
}

}  // namespace

bool differs_only_in_compression(const std::filesystem::path& other,
                                 const std::filesystem::path& encoded) try {
  FileSource other_file(other);
  FileSource encoded_file(encoded);
  ByteReader a(other_file, ByteReader::header_chunk);
  ByteReader b(encoded_file, ByteReader::header_chunk);
  return a.read_part(0, png_head_bytes) == b.read_part(0, png_head_bytes) &&
         has_only_image_data(a) && pixels_of(a) == pixels_of(b);
} catch (const Error&) {
  return false;
}

}  // namespace calotype
