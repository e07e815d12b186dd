#include "runtime/codecs/png/plain_png.h"

#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

#include "runtime/codecs/decoder.h"
#include "runtime/codecs/png/png_chunk.h"
#include "runtime/codecs/png/png_unfilter.h"

namespace calotype::detail {
namespace {

/// Joins the first run of IDAT chunks at `to`. Empty unless their checksums hold and the file goes
/// on to IEND without EXIF, which is for libpng to read.
std::span<const uint8_t> join_image_data(std::span<const uint8_t> chunks, uint8_t* to) {
  size_t joined = 0;
  bool in_first_run = true;
  while (chunks.size() >= png_chunk_frame &&
         big_endian_at(chunks.data()) <= chunks.size() - png_chunk_frame) {
    const size_t size = big_endian_at(chunks.data());
    const std::string_view type = png_chunk_name(chunks.data());
    if (type == "IEND" || type == "eXIf") {
      return {to, type == "IEND" ? joined : 0};
    }
    in_first_run &= type == "IDAT";
    if (in_first_run) {
      if (libdeflate_crc32(0, &chunks[4], 4 + size) != big_endian_at(&chunks[8 + size])) {
        break;
      }
      std::copy_n(&chunks[8], size, to + joined);
      joined += size;
    }
    chunks = chunks.subspan(png_chunk_frame + size);
  }
  return {};
}

/// Whether the stream is just these bytes, with their checksum.
bool inflate_exactly(std::span<const uint8_t> stream, std::span<uint8_t> bytes) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  size_t used = 0;
  return inflater && !stream.empty() &&
         libdeflate_zlib_decompress_ex(inflater.get(), stream.data(), stream.size(), bytes.data(),
                                       bytes.size(), &used, nullptr) == LIBDEFLATE_SUCCESS &&
         used == stream.size();
}

/// Plain loops, which the compiler vectorises.
[[gnu::always_inline]] inline void narrow_anywhere(std::span<const uint32_t> words,
                                                   uint8_t* __restrict to, bool color,
                                                   int channels) {
  if (!color) {
    std::ranges::transform(words, to, [](uint32_t word) { return static_cast<uint8_t>(word); });
    return;
  }
  const auto* const bytes = reinterpret_cast<const uint8_t*>(words.data());
  if (channels == 3) {
    for (size_t x = 0; x < words.size(); ++x) {
      to[3 * x] = bytes[4 * x];
      to[3 * x + 1] = bytes[4 * x + 1];
      to[3 * x + 2] = bytes[4 * x + 2];
    }
    return;
  }
  for (size_t x = 0; x < words.size(); ++x) {
    const uint32_t word = words[x];
    to[x] = (9797 * (word & 0xff) + 19234 * (word >> 8 & 0xff) + 3737 * (word >> 16 & 0xff)) >> 15;
  }
}

/// Two colours at a time, in the halves of a word: laid_over()'s sums fit 16 bits.
[[gnu::always_inline]] inline void whiten_anywhere(std::span<const uint32_t> words,
                                                   uint32_t* __restrict to, int alpha_shift) {
  for (size_t x = 0; x < words.size(); ++x) {
    const uint32_t alpha = words[x] >> alpha_shift & 0xff;
    const uint32_t sums = (words[x] & 0xff00ff) * alpha + (255 * (255 - alpha) + 128) * 0x10001;
    to[x] = (((sums >> 8 & 0xff00ff) + sums) >> 8 & 0xff00ff) |
            laid_over(words[x] >> 8 & 0xff, alpha) << 8;
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]]
#endif
void whiten_with_avx2(std::span<const uint32_t> words, uint32_t* to, int alpha_shift) {
  whiten_anywhere(words, to, alpha_shift);
}

#ifdef __x86_64__
[[gnu::target("avx2")]]
#endif
void narrow_with_avx2(std::span<const uint32_t> words, uint8_t* to, bool color, int channels) {
  narrow_anywhere(words, to, color, channels);
}

void write_row(const PlainPng& png, const uint32_t* row, const FastPath& fast, int y,
               std::vector<uint32_t>& looked_up) {
  std::span<const uint32_t> words(row, fast.pixels.width);
  if (png.palette) {
    looked_up.resize(words.size());
    std::ranges::transform(words, looked_up.begin(),
                           [&colors = *png.palette](uint32_t word) { return colors[word & 0xff]; });
    words = looked_up;
  } else if (png.goes_over_white) {
    looked_up.resize(words.size());
    const int alpha_shift = 8 * (png.pixel_bytes - 1);
    fast.isa == Isa::baseline ? whiten_anywhere(words, looked_up.data(), alpha_shift)
                              : whiten_with_avx2(words, looked_up.data(), alpha_shift);
    words = looked_up;
  }
  const bool color = png.palette || png.pixel_bytes >= 3;
  if (fast.isa == Isa::baseline) {
    narrow_anywhere(words, fast.pixels.row(y), color, fast.pixels.channels);
  } else {
    narrow_with_avx2(words, fast.pixels.row(y), color, fast.pixels.channels);
  }
}

}  // namespace

bool decode_plain_png(const PlainPng& png, const FastPath& fast) {
  constexpr size_t margin = PngUnfilter::margin;
  const int height = fast.pixels.height;
  const size_t row_bytes = 1 + size_t{1} * fast.pixels.width * png.pixel_bytes;
  const size_t filtered_bytes = row_bytes * height;
  uint8_t* const filtered =
      fast.workspace.reserve(margin + filtered_bytes + margin + png.chunks.size()) + margin;
  if (!inflate_exactly(join_image_data(png.chunks, filtered + filtered_bytes + margin),
                       {filtered, filtered_bytes})) {
    return false;
  }

  PngUnfilter bands(fast.pixels.width, png.pixel_bytes, fast.isa);
  std::vector<uint32_t> looked_up;
  for (int top = 0; top < height; top += bands.band_rows()) {
    const int rows = std::min(bands.band_rows(), height - top);
    if (!bands.unfilter(filtered + top * row_bytes, rows)) {
      return false;
    }
    for (int r = 0; r < rows; ++r) {
      if (fast.needed.has_row(top + r)) {
        write_row(png, bands.row(r), fast, top + r, looked_up);
      }
    }
  }
  return true;
}

}  // namespace calotype::detail
