#include "runtime/augment/geometry.h"

#include <algorithm>
#include <cmath>

#include "runtime/augment/emit.h"
#include "runtime/ops/resize/run.h"
#include "runtime/portable/halide_buffer.h"

namespace calotype::augment {
namespace {

void redraw(const Flips& flips, int channels, Canvas& canvas) {
  const ImageView from = canvas.picture();
  const Tensor to = detail::tensor_of(canvas.next(from.width, from.height, channels));
  emit(from, flips, {}, to.permute({2, 0, 1}), canvas);
}

void make_room_for(const Fill& fill, Canvas& canvas) {
  if (canvas.picture().channels == 1 && (fill[0] != fill[1] || fill[0] != fill[2])) {
    redraw({}, 3, canvas);
  }
}

/// Pillow leaves fixed point when a corner's place in the source does not fit it.
bool fits_fixed_point(const std::array<double, 6>& matrix, const ImageView& picture) {
  for (const int x : {0, picture.width}) {
    for (const int y : {0, picture.height}) {
      if (std::abs(x * matrix[0] + y * matrix[1] + matrix[2]) >= 32768 ||
          std::abs(x * matrix[3] + y * matrix[4] + matrix[5]) >= 32768) {
        return false;
      }
    }
  }
  return true;
}

/// For a picture with a side of some 20,000 pixels. The sums must run in Pillow's order.
void warp_in_doubles(const Warp& warp, const ImageView& from, const MutableImageView& to) {
  const std::array<double, 6>& m = warp.matrix;
  double row_x = m[2] + m[1] * 0.5 + m[0] * 0.5;
  double row_y = m[5] + m[4] * 0.5 + m[3] * 0.5;
  for (int y = 0; y < to.height; ++y, row_x += m[1], row_y += m[4]) {
    double across = row_x;
    double down = row_y;
    for (ptrdiff_t x = 0; x < to.width; ++x, across += m[0], down += m[3]) {
      const bool is_inside = across >= 0 && across < from.width && down >= 0 && down < from.height;
      const uint8_t* pixel = is_inside ? from.row(static_cast<int>(down)) +
                                             static_cast<ptrdiff_t>(across) * from.channels
                                       : warp.fill.data();
      std::copy_n(pixel, to.channels, to.row(y) + x * to.channels);
    }
  }
}

}  // namespace

int padded_index(int at, int size, PaddingMode mode) {
  if (at >= 0 && at < size) {
    return at;
  }
  if (mode == PaddingMode::constant) {
    return -1;
  }
  if (mode == PaddingMode::edge || size == 1) {
    return std::clamp(at, 0, size - 1);
  }
  const int repeats_edge = mode == PaddingMode::symmetric ? 1 : 0;
  const int period = 2 * (size - 1 + repeats_edge);
  const int phase = (at % period + period) % period;
  return phase < size ? phase : period - repeats_edge - phase;
}

void perform(const Window& window, Canvas& canvas) {
  const Region& region = window.region;
  const int first = std::clamp(-region.left, 0, region.width);
  const int end = std::clamp(canvas.picture().width - region.left, first, region.width);
  if (end - first == region.width && region.top >= 0 &&
      region.top + region.height <= canvas.picture().height) {
    canvas.show(part_of(canvas.picture(), region));
    return;
  }
  if (window.mode == PaddingMode::constant) {
    make_room_for(window.fill, canvas);
  }
  const ImageView from = canvas.picture();
  const ptrdiff_t depth = from.channels;
  const MutableImageView to = canvas.next(region.width, region.height, from.channels);
  for (int y = 0; y < to.height; ++y) {
    const int row = padded_index(region.top + y, from.height, window.mode);
    const auto pad = [&](int begin, int stop) {
      for (int x = begin; x < stop; ++x) {
        const int column = row < 0 ? -1 : padded_index(region.left + x, from.width, window.mode);
        const uint8_t* pixel = column < 0 ? window.fill.data() : from.row(row) + column * depth;
        for (ptrdiff_t c = 0; c < depth; ++c) {
          to.row(y)[x * depth + c] = pixel[c];
        }
      }
    };
    const int copied = row < 0 ? 0 : end - first;
    pad(0, first);
    if (copied > 0) {
      std::copy_n(from.row(row) + (region.left + first) * depth, copied * depth,
                  to.row(y) + first * depth);
    }
    pad(first + copied, to.width);
  }
}

void perform(const Scale& scale, Canvas& canvas) {
  const ImageView from = canvas.picture();
  const MutableImageView to = canvas.next(scale.shape.x.count, scale.shape.y.count, from.channels);
  const detail::ResizeJob job{detail::tensor_of(from), scale.shape};
  detail::run_resize(detail::tensor_of(to).unsqueeze(0), job, scale.filter, canvas.schedule());
}

void perform(const Flips& flips, Canvas& canvas) {
  if (flips.mirror) {
    redraw(flips, canvas.picture().channels, canvas);
  } else if (flips.upside_down) {
    canvas.show(canvas.picture().upside_down());
  }
}

void perform(const Warp& warp, Canvas& canvas) {
  using detail::Buffer;
  static const Variants nearest = variants_of("warp", "u8", "nearest");
  static const Variants bilinear = variants_of("warp", "u8", "bilinear");
  make_room_for(warp.fill, canvas);
  const ImageView from = canvas.dense();
  const MutableImageView to = canvas.next(from.width, from.height, from.channels);
  if (!warp.bilinear && !fits_fixed_point(warp.matrix, from)) {
    warp_in_doubles(warp, from, to);
    return;
  }
  // Each row runs on into the next, which is written after it.
  canvas.run(
      warp.bilinear ? bilinear : nearest, Buffer(from.data, {{from.stride * from.height, 1}}).raw(),
      &from.width, &from.height, Buffer(warp.matrix.data(), {{6, 1}}).raw(),
      Buffer(warp.fill.data(), {{3, 1}}).raw(),
      Buffer(to.data,
             {{to.channels, 1}, {in_whole_blocks(to.width), to.channels}, {to.height, to.stride}})
          .raw());
}

}  // namespace calotype::augment
