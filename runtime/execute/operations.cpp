#include "runtime/execute/operations.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/kernels/resize/run.h"

namespace calotype {
namespace {

using detail::Buffer;
using PixelBytes = std::array<uint8_t, 6>;

void redraw(const Flips& flips, int channels, Workspace& workspace) {
  const Pixels from = workspace.picture();
  pack(workspace.next(from.width, from.height, channels).samples(), flipped(from, flips), {},
       workspace.schedule());
}

/// One pixel of the background. A gray picture first gets three channels if that has a colour.
PixelBytes make_room_for(const Background& background, Workspace& workspace) {
  if (workspace.picture().channels == 1 && !background.is_gray()) {
    redraw({}, 3, workspace);
  }
  PixelBytes bytes{};
  if (const auto [red, green, blue] = background.color; workspace.picture().dtype == DType::u8) {
    return {static_cast<uint8_t>(red), static_cast<uint8_t>(green), static_cast<uint8_t>(blue)};
  }
  std::memcpy(bytes.data(), background.color.data(), bytes.size());
  return bytes;
}

/// The row or column that a padded picture shows at `at`, as NumPy's pad has it; -1 for the fill.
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

/// Pillow leaves fixed point when a corner's place in the source does not fit it.
bool fits_fixed_point(const std::array<double, 6>& matrix, const Pixels& picture) {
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
void warp_in_doubles(const std::array<double, 6>& m, const PixelBytes& fill, const Pixels& from,
                     const Pixels& to) {
  const ptrdiff_t depth = from.pixel_bytes();
  double row_x = m[2] + m[1] * 0.5 + m[0] * 0.5;
  double row_y = m[5] + m[4] * 0.5 + m[3] * 0.5;
  for (int y = 0; y < to.height; ++y, row_x += m[1], row_y += m[4]) {
    double across = row_x;
    double down = row_y;
    for (ptrdiff_t x = 0; x < to.width; ++x, across += m[0], down += m[3]) {
      const bool is_inside = across >= 0 && across < from.width && down >= 0 && down < from.height;
      const uint8_t* pixel =
          is_inside ? from.row(static_cast<int>(down)) + static_cast<ptrdiff_t>(across) * depth
                    : fill.data();
      std::copy_n(pixel, depth, to.row(y) + x * depth);
    }
  }
}

void warp_by_cubics(const std::array<double, 6>& m, const PixelBytes& fill, Workspace& workspace) {
  static const Variants kernel = variants_of("warp", "u8", "bicubic");
  const int width = workspace.picture().width;
  const int height = workspace.picture().height;
  perform(Crop{{-2, -2, width + 4, height + 4}, {}, PaddingMode::edge}, workspace);
  const Pixels from = workspace.dense_bytes();
  const Pixels to = workspace.next(width, height, from.channels);
  const bool hits_columns = m[0] == 1 && m[1] == 0 && m[2] == std::floor(m[2]);
  const bool hits_rows = m[3] == 0 && m[4] == 1 && m[5] == std::floor(m[5]);
  workspace.run(
      kernel, Buffer(from.data, {{from.stride * from.height + 3, 1}}).raw(), &width, &height,
      Buffer(m.data(), {{6, 1}}).raw(), Buffer(fill.data(), {{4, 1}}).raw(), &hits_columns,
      &hits_rows,
      Buffer(to.data, {{4, 1}, {(int64_t{width} + 31) / 32 * 32, to.channels}, {height, to.stride}})
          .raw());
}

void write_wide_gray(const Pixels& rgb, const Pixels& gray) {
  const uint32_t red = rgb.luma.red;
  const uint32_t blue = rgb.luma.blue;
  const uint32_t green = (1 << 16) - red - blue;
  for (int y = 0; y < rgb.height; ++y) {
    const auto* from = reinterpret_cast<const uint16_t*>(rgb.row(y));
    auto* to = reinterpret_cast<uint16_t*>(gray.row(y));
    for (ptrdiff_t x = 0; x < rgb.width; ++x) {
      to[x] =
          (red * from[3 * x] + green * from[3 * x + 1] + blue * from[3 * x + 2] + (1 << 15)) >> 16;
    }
  }
}

}  // namespace

SampleView flipped(const Pixels& picture, const Flips& flips) {
  const SampleView view =
      flips.mirror ? picture.samples().reversed(&SampleView::x) : picture.samples();
  return flips.upside_down ? view.reversed(&SampleView::y) : view;
}

void write_gray(const Pixels& rgb, const Pixels& gray, const Workspace& workspace) {
  static const Variants kernel = variants_of("recolor", "u8", "gray");
  const float unused = 0;
  workspace.run(kernel, as_blocks(rgb).raw(), &unused, as_blocks(gray).raw());
}

void perform(const Crop& crop, Workspace& workspace) {
  const Region region = crop.region;
  const int first = std::clamp(-region.left, 0, region.width);
  const int end = std::clamp(workspace.picture().width - region.left, first, region.width);
  if (end - first == region.width && region.top >= 0 &&
      region.top + region.height <= workspace.picture().height) {
    workspace.show(workspace.picture().part(region));
    return;
  }
  const bool is_constant = crop.mode == PaddingMode::constant;
  const PixelBytes fill = is_constant ? make_room_for(crop.background, workspace) : PixelBytes();
  const Pixels from = workspace.picture();
  const ptrdiff_t depth = from.pixel_bytes();
  const bool is_one_byte =
      is_constant && std::count(fill.begin(), fill.begin() + depth, fill[0]) == depth;
  const Pixels to = workspace.next(region.width, region.height, from.channels);
  for (int y = 0; y < to.height; ++y) {
    const int row = padded_index(region.top + y, from.height, crop.mode);
    uint8_t* const line = to.row(y);
    const auto pad = [&](int begin, int stop) {
      if (is_one_byte) {
        std::fill(line + begin * depth, line + stop * depth, fill[0]);
        return;
      }
      for (int x = begin; x < stop; ++x) {
        const uint8_t* pixel =
            is_constant
                ? fill.data()
                : from.row(row) + padded_index(region.left + x, from.width, crop.mode) * depth;
        for (ptrdiff_t k = 0; k < depth; ++k) {
          line[x * depth + k] = pixel[k];
        }
      }
    };
    const int copied = row < 0 ? 0 : end - first;
    pad(0, first);
    if (copied > 0) {
      std::copy_n(from.row(row) + (region.left + first) * depth, copied * depth,
                  line + first * depth);
    }
    pad(first + copied, to.width);
  }
}

void perform(const Rescale& rescale, Workspace& workspace, int channels) {
  const Pixels from = workspace.picture();
  const auto& [x, y] = rescale.shape;
  const Tensor to = workspace.next(x.count, y.count, channels > 0 ? channels : from.channels)
                        .tensor()
                        .unsqueeze(0);
  const detail::ResizeJob job{from.tensor(), rescale.shape, from.luma};
  Pick picked{.schedule = workspace.schedule()};
  if (picked.schedule.kind == ScheduleKind::automatic) {
    Work work = detail::resize_work(to, job, rescale.filter);
    // One picture's trip to a GPU would hold up the decoding.
    work.copied_bytes = 0;
    picked = pick(work, {});
  }
  picked.schedule = detail::run_resize(to, job, rescale.filter, picked.schedule);
  workspace.resized_by = picked;
}

void perform(const Flips& flips, Workspace& workspace) {
  Pixels picture = workspace.picture();
  if (flips.mirror) {
    redraw(flips, picture.channels, workspace);
  } else if (flips.upside_down) {
    picture.data = picture.row(picture.height - 1);
    picture.stride = -picture.stride;
    workspace.show(picture);
  }
}

void perform(const Warp& warp, Workspace& workspace) {
  static const Variants nearest = variants_of("warp", "u8", "nearest");
  static const Variants bilinear = variants_of("warp", "u8", "bilinear");
  const PixelBytes fill = make_room_for(warp.background, workspace);
  if (warp.sampling == Sampling::bicubic) {
    warp_by_cubics(warp.matrix, fill, workspace);
    return;
  }
  const bool is_nearest = warp.sampling == Sampling::nearest;
  // The nearest kernel moves the two bytes of a 16-bit label as two channels.
  const bool takes_any_type = is_nearest && workspace.picture().channels == 1;
  const Pixels from = takes_any_type ? workspace.dense() : workspace.dense_bytes();
  const Pixels to = workspace.next(from.width, from.height, from.channels);
  if (is_nearest && !fits_fixed_point(warp.matrix, from)) {
    warp_in_doubles(warp.matrix, fill, from, to);
    return;
  }
  const int64_t depth = to.pixel_bytes();
  // Each row runs on into the next, which is written after it.
  workspace.run(
      is_nearest ? nearest : bilinear, Buffer(from.data, {{from.stride * from.height, 1}}).raw(),
      &from.width, &from.height, Buffer(warp.matrix.data(), {{6, 1}}).raw(),
      Buffer(fill.data(), {{3, 1}}).raw(),
      Buffer(to.data, {{depth, 1}, {in_whole_blocks(to.width), depth}, {to.height, to.stride}})
          .raw());
}

void perform(MakeGray /*operation*/, Workspace& workspace) {
  const Pixels from = workspace.picture();
  if (from.channels == 1) {
    return;
  }
  if (from.dtype == DType::u16) {
    write_wide_gray(from, workspace.next(from.width, from.height, 1));
  } else if (from.luma.red == pillow_weights.red && from.luma.blue == pillow_weights.blue) {
    const Pixels rgb = workspace.dense();
    write_gray(rgb, workspace.next(rgb.width, rgb.height, 1), workspace);
  } else {
    // Only the resize has other weights.
    perform(Rescale{{from.width, from.height, from.width, from.height}, Filter::pil_nearest},
            workspace, 1);
  }
}

}  // namespace calotype
