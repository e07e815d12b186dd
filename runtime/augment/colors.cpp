#include "runtime/augment/colors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/portable/halide_buffer.h"

namespace calotype::augment {
namespace {

using detail::Buffer;
using Histogram = std::array<int64_t, 256>;
using ByteTable = std::array<uint8_t, 256>;

int64_t pixels_of(const ImageView& picture) {
  return int64_t{picture.width} * picture.height;
}

Buffer as_pixels(const ImageView& dense) {
  return {dense.data, {{dense.channels, 1}, {in_whole_blocks(pixels_of(dense)), dense.channels}}};
}

Buffer as_bytes(const ImageView& dense) {
  return {dense.data, {{in_whole_blocks(pixels_of(dense) * dense.channels), 1}}};
}

MutableImageView next_like(const ImageView& picture, Canvas& canvas) {
  return canvas.next(picture.width, picture.height, picture.channels);
}

void write_gray(const ImageView& rgb, const ImageView& gray, const Canvas& canvas) {
  static const Variants kernel = variants_of("recolor", "u8", "gray");
  const float unused = 0;
  canvas.run(kernel, as_pixels(rgb).raw(), &unused, as_pixels(gray).raw());
}

/// Saturation and hue leave a gray picture as it is.
void recolor(Variants kernel, float amount, Canvas& canvas) {
  if (canvas.picture().channels == 3) {
    const ImageView from = canvas.dense();
    canvas.run(kernel, as_pixels(from).raw(), &amount, as_pixels(next_like(from, canvas)).raw());
  }
}

uint8_t mean_gray(Canvas& canvas) {
  ImageView gray = canvas.dense();
  if (gray.channels == 3) {
    gray = canvas.scratch(gray.width, gray.height, 1);
    write_gray(canvas.picture(), gray, canvas);
  }
  // A row's sum fits 32 bits, which the compiler turns into vectors well.
  int64_t sum = 0;
  for (int y = 0; y < gray.height; ++y) {
    sum += std::accumulate(gray.row(y), gray.row(y) + gray.width, uint32_t{0});
  }
  return static_cast<uint8_t>((2 * sum + pixels_of(gray)) / (2 * pixels_of(gray)));
}

void blend(uint8_t base, float factor, Canvas& canvas) {
  static const Variants kernel = variants_of("blend", "u8", "");
  const ImageView from = canvas.dense();
  canvas.run(kernel, as_bytes(from).raw(), &base, &factor, as_bytes(next_like(from, canvas)).raw());
}

/// The outermost pixels stay as they are.
void sharpen(float factor, Canvas& canvas) {
  static const Variants kernel = variants_of("sharpen", "u8", "");
  if (std::min(canvas.picture().width, canvas.picture().height) < 3) {
    return;
  }
  const ImageView from = canvas.dense();
  const MutableImageView to = next_like(from, canvas);
  const int32_t pixel = from.channels;
  const auto row = static_cast<int32_t>(from.row_bytes());
  const int64_t inner = in_whole_blocks(int64_t{row} * (from.height - 2));
  canvas.run(kernel, Buffer(from.data, {{inner + int64_t{2} * (row + pixel), 1}}).raw(), &pixel,
             &row, &factor, Buffer(to.row(1) + pixel, {{inner, 1}}).raw());
  for (int y = 0; y < from.height; ++y) {
    const int edge = y == 0 || y == from.height - 1 ? row : pixel;
    std::copy_n(from.row(y), edge, to.row(y));
    std::copy_n(from.row(y) + row - edge, edge, to.row(y) + row - edge);
  }
}

void mask_bits(uint8_t kept, int16_t first_inverted, Canvas& canvas) {
  static const Variants kernel = variants_of("mask_bits", "u8", "");
  const ImageView from = canvas.dense();
  canvas.run(kernel, as_bytes(from).raw(), &kept, &first_inverted,
             as_bytes(next_like(from, canvas)).raw());
}

ByteTable unchanged_bytes() {
  ByteTable table{};
  std::iota(table.begin(), table.end(), 0);
  return table;
}

std::pair<int, int> lowest_and_highest(const Histogram& counts) {
  const auto occurs = [](int64_t count) { return count > 0; };
  return {std::ranges::find_if(counts, occurs) - counts.begin(),
          counts.rend() - std::ranges::find_if(counts.rbegin(), counts.rend(), occurs) - 1};
}

ByteTable stretched(const Histogram& counts) {
  ByteTable table = unchanged_bytes();
  const auto [lowest, highest] = lowest_and_highest(counts);
  const double scale = 255.0 / std::max(highest - lowest, 1);
  for (int byte = lowest; byte <= highest && lowest < highest; ++byte) {
    table[byte] = static_cast<uint8_t>(byte * scale - lowest * scale);
  }
  return table;
}

ByteTable equalized(const Histogram& counts) {
  ByteTable table = unchanged_bytes();
  const int highest = lowest_and_highest(counts).second;
  const int64_t step = std::accumulate(counts.begin(), counts.begin() + highest, int64_t{0}) / 255;
  int64_t below = step / 2;
  for (int byte = 0; byte <= highest && step > 0; below += counts[byte++]) {
    table[byte] = static_cast<uint8_t>(std::min<int64_t>(below / step, 255));
  }
  return table;
}

/// Gives each channel the table that `table_for` makes of the channel's histogram.
void remap(ByteTable (*table_for)(const Histogram&), Canvas& canvas) {
  static const Variants kernel = variants_of("look_up", "u8", "");
  const ImageView from = canvas.dense();
  // Gray too is counted in three turns, since equal neighbours would wait for each other.
  const int64_t bytes = pixels_of(from) * from.channels;
  std::array<Histogram, 3> counts{};
  int64_t at = 0;
  for (; at + 3 <= bytes; at += 3) {
    ++counts[0][from.data[at]];
    ++counts[1][from.data[at + 1]];
    ++counts[2][from.data[at + 2]];
  }
  for (; at < bytes; ++at) {
    ++counts[0][from.data[at]];
  }
  for (int byte = 0; byte < 256 && from.channels == 1; ++byte) {
    counts[0][byte] += counts[1][byte] + counts[2][byte];
  }
  std::array<ByteTable, 3> tables{};
  for (int c = 0; c < 3; ++c) {
    tables[c] = c < from.channels ? table_for(counts[c]) : tables[0];
  }
  const auto as_triples = [&](const uint8_t* data) {
    return Buffer(data, {{3, 1}, {in_whole_blocks((bytes + 2) / 3), 3}});
  };
  canvas.run(kernel, as_triples(from.data).raw(),
             Buffer(tables.data(), DType::u8, {{256, 1}, {3, 256}}).raw(),
             as_triples(next_like(from, canvas).data).raw());
}

}  // namespace

void perform(const Tint& tint, Canvas& canvas) {
  static const Variants saturation = variants_of("recolor", "u8", "saturation");
  static const Variants hue = variants_of("recolor", "u8", "hue");
  const auto factor = static_cast<float>(tint.amount);
  switch (tint.kind) {
    case Tint::Kind::brightness:
      blend(0, factor, canvas);
      break;
    case Tint::Kind::contrast:
      blend(mean_gray(canvas), factor, canvas);
      break;
    case Tint::Kind::saturation:
      recolor(saturation, factor, canvas);
      break;
    case Tint::Kind::sharpness:
      sharpen(factor, canvas);
      break;
    case Tint::Kind::hue:
      recolor(hue, static_cast<float>(static_cast<int>(tint.amount * 255) & 255), canvas);
      break;
    case Tint::Kind::posterize:
      mask_bits(static_cast<uint8_t>(0xff00 >> static_cast<int>(tint.amount)), 256, canvas);
      break;
    case Tint::Kind::solarize:
      mask_bits(0xff, static_cast<int16_t>(std::ceil(tint.amount)), canvas);
      break;
    case Tint::Kind::autocontrast:
      remap(stretched, canvas);
      break;
    case Tint::Kind::equalize:
      remap(equalized, canvas);
      break;
    case Tint::Kind::gray:
      if (canvas.picture().channels == 3) {
        const ImageView rgb = canvas.dense();
        write_gray(rgb, canvas.next(rgb.width, rgb.height, 1), canvas);
      }
  }
}

}  // namespace calotype::augment
