#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "calotype/core/error.h"
#include "runtime/codecs/png/png.h"

// Writes a PNG.
namespace calotype {
namespace {

void append_big_endian(std::vector<uint8_t>& bytes, uint32_t number) {
  for (int shift = 24; shift >= 0; shift -= 8) {
    bytes.push_back(static_cast<uint8_t>(number >> shift));
  }
}

void append_chunk(std::vector<uint8_t>& file, std::string_view name,
                  std::span<const uint8_t> data) {
  append_big_endian(file, data.size());
  const size_t start = file.size();
  std::ranges::copy(name, std::back_inserter(file));
  file.insert(file.end(), data.begin(), data.end());
  append_big_endian(file, libdeflate_crc32(0, &file[start], file.size() - start));
}

/// Appends a row as its differences from the mean of the left and upper neighbours. Choosing a
/// filter for each row would cost a pass for each filter.
void append_filtered(std::vector<uint8_t>& rows, const uint8_t* row, const uint8_t* above,
                     size_t bytes, size_t step) {
  constexpr uint8_t average_filter = 3;
  rows.push_back(average_filter);
  rows.resize(rows.size() + bytes);
  uint8_t* const to = &rows[rows.size() - bytes];
  for (size_t k = 0; k < step; ++k) {
    to[k] = row[k] - above[k] / 2;
  }
  for (size_t k = step; k < bytes; ++k) {
    to[k] = row[k] - (row[k - step] + above[k]) / 2;
  }
}

/// ISA-L's first level, which is twice as quick as libdeflate's, and four times zlib's.
class ImageDataWriter {
 public:
  explicit ImageDataWriter(std::vector<uint8_t>& file) : file_(file) {
    isal_deflate_init(&stream_);
    stream_.level = 1;
    stream_.level_buf = tables_.data();
    stream_.level_buf_size = tables_.size();
    stream_.gzip_flag = IGZIP_ZLIB;
  }

  void write(std::span<uint8_t> rows, bool last) {
    stream_.next_in = rows.data();
    stream_.avail_in = rows.size();
    stream_.end_of_stream = last ? 1 : 0;
    while (last ? stream_.internal_state.state != ZSTATE_END : stream_.avail_in > 0) {
      stream_.next_out = chunk_.data();
      stream_.avail_out = chunk_.size();
      if (isal_deflate(&stream_) != COMP_OK) {
        throw Error(ErrorCode::internal, "cannot compress a PNG");
      }
      if (stream_.avail_out < chunk_.size()) {
        append_chunk(file_, "IDAT", std::span(chunk_).first(chunk_.size() - stream_.avail_out));
      }
    }
  }

 private:
  std::vector<uint8_t>& file_;
  isal_zstream stream_;
  alignas(64) std::array<uint8_t, ISAL_DEF_LVL1_SMALL> tables_;
  std::array<uint8_t, 1 << 15> chunk_;
};

}  // namespace

std::vector<uint8_t> encode_png(const ImageView& image) {
  std::vector<uint8_t> file = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
  file.reserve(image.row_bytes() * image.height + 1024);
  std::vector<uint8_t> header;
  append_big_endian(header, image.width);
  append_big_endian(header, image.height);
  const uint8_t color_type = image.channels == 1 ? 0 : 2;
  std::ranges::copy(std::array<uint8_t, 5>{8, color_type, 0, 0, 0}, std::back_inserter(header));
  append_chunk(file, "IHDR", header);

  constexpr size_t band_bytes = 1 << 16;
  const auto writer = std::make_unique<ImageDataWriter>(file);
  const std::vector<uint8_t> above_first(image.row_bytes());
  std::vector<uint8_t> band;
  for (int y = 0; y < image.height; ++y) {
    append_filtered(band, image.row(y), y == 0 ? above_first.data() : image.row(y - 1),
                    image.row_bytes(), image.channels);
    if (const bool last = y + 1 == image.height; last || band.size() >= band_bytes) {
      writer->write(band, last);
      band.clear();
    }
  }
  append_chunk(file, "IEND", {});
  return file;
}

}  // namespace calotype
