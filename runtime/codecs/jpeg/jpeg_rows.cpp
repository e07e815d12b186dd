#include "runtime/codecs/jpeg/jpeg_rows.h"

#include <algorithm>
#include <utility>

#include "runtime/portable/halide_buffer.h"

namespace calotype::detail {
namespace {

/// What the generator jpeg_color needs.
constexpr int least_color_width = 32;

/// So few that their coefficients stay in the first cache.
constexpr int most_mcus_at_once = 32;

constexpr auto pieces_of = JpegFrame::pieces_of;

}  // namespace

bool JpegRows::can_make(const JpegFrame& frame, const FastPath& fast) {
  if (fast.pixels.channels == 1) {
    return true;
  }
#ifdef __x86_64__
  // SSE2 cannot shuffle bytes, so libjpeg's hand-written interleaving wins there.
  if (fast.isa == Isa::baseline) {
    return false;
  }
#endif
  return frame.components.size() == 3 && frame.components[0].down <= frame.components[0].across &&
         fast.pixels.width >= least_color_width;
}

JpegRows::JpegRows(const JpegFrame& frame, int reduction, const FastPath& fast)
    : fast_(fast), mcu_rows_(frame.mcus_down()) {
  const JpegComponent& luma = frame.components[0];
  const int side = 8 / reduction;
  const int mcu_width = side * luma.across;
  // The run's own edges are upsampled as if they were the picture's, so it has a margin.
  const int right = std::min(fast.needed.right, fast.pixels.width);
  const int left = std::max(std::min(fast.needed.left - 2, right - least_color_width), 0);
  const int end_mcu =
      std::min(pieces_of(std::max(right + 2, least_color_width), mcu_width), frame.mcus_across());
  first_mcu_ = frame.is_progressive ? 0 : left / mcu_width;
  mcus_ = frame.is_progressive ? frame.mcus_across() : end_mcu - first_mcu_;
  mcus_at_once_ = frame.is_progressive ? mcus_ : std::min(mcus_, most_mcus_at_once);
  left_ = mcu_width * first_mcu_;
  width_ = std::min(mcu_width * mcus_, fast.pixels.width - left_);

  // Where it can, libjpeg reduces the chroma less, in place of upsampling it.
  const int chroma_side = side < 8 && luma.down == 2 ? 2 * side : side;
  chroma_across_ = std::max(mcu_width / chroma_side, 1);
  chroma_down_ = side * luma.down / chroma_side;
  repeats_chroma_ = side == 1 && chroma_across_ == 2;
  for (int c = 0; c < fast.pixels.channels; ++c) {
    planes_.emplace_back(
        frame.components[c],
        JpegPlane::Shape{c == 0 ? side : chroma_side, mcus_, mcus_at_once_, mcu_rows_}, fast.isa);
  }
  for (int y = 0; y < fast.pixels.height; ++y) {
    if (fast.needed.has_row(y)) {
      last_needed_row_ = y;
      planes_[0].need_row(y);
      for (JpegPlane& chroma : std::span(planes_).subspan(1)) {
        chroma.need_row(y / chroma_down_);
        chroma.need_row(far_row(y));
      }
    }
  }
}

/// The row of chroma that is second nearest to a row of pixels.
int JpegRows::far_row(int y) const {
  return chroma_down_ == 1
             ? y
             : std::clamp(y / 2 + (y % 2 == 0 ? -1 : 1), 0, (fast_.pixels.height - 1) / 2);
}

McuBlocks JpegRows::blocks_for(int mcu_row) {
  McuBlocks blocks;
  std::ranges::transform(planes_, blocks.begin(),
                         [&](JpegPlane& plane) { return plane.blocks_for(mcu_row); });
  return blocks;
}

bool JpegRows::transform(int mcu_row, int done, int mcus) {
  return std::ranges::all_of(planes_, [&](JpegPlane& plane) {
    return plane.blocks_for(mcu_row).first == nullptr || plane.transform(mcu_row, done, mcus);
  });
}

void JpegRows::finish_chroma(JpegPlane& chroma, int mcu_row) const {
  const int width = pieces_of(width_, chroma_across_);
  for (int y = 0; y < chroma.mcu_height(); ++y) {
    uint8_t* row = chroma.row(mcu_row * chroma.mcu_height() + y);
    row[-1] = row[0];
    row[width] = row[width - 1];
  }
}

void JpegRows::write_pixels(int mcu_row) {
  for (JpegPlane& chroma : std::span(planes_).subspan(1)) {
    finish_chroma(chroma, mcu_row);
  }
  // The last row waits for the chroma below it.
  const int end = mcu_row + 1 == mcu_rows_
                      ? fast_.pixels.height
                      : planes_[0].mcu_height() * (mcu_row + 1) - (chroma_down_ - 1);
  for (; next_row_ < end; ++next_row_) {
    if (fast_.needed.has_row(next_row_)) {
      write_row(next_row_);
    }
  }
}

void JpegRows::write_row(int y) {
  uint8_t* const to = fast_.pixels.row(y) + ptrdiff_t{left_} * fast_.pixels.channels;
  if (planes_.size() == 1) {
    std::copy_n(planes_[0].row(y), width_, to);
    return;
  }
  static const Variants variants = variants_of("jpeg_color", "u8", "");
  const bool half_width = chroma_across_ == 2 && !repeats_chroma_;
  const int samples = (half_width ? pieces_of(width_, 2) : width_) + 66;
  const auto chroma = [&](int c, int row) {
    const uint8_t* const first = planes_[c].row(row);
    if (!repeats_chroma_) {
      return Buffer(first - 1, {{samples, 1}});
    }
    std::vector<uint8_t>& repeated = repeated_.at(c - 1);
    repeated.resize(samples);
    for (int x = 0; x < width_; ++x) {
      repeated[x + 1] = first[x / 2];
    }
    return Buffer(std::as_const(repeated).data(), {{samples, 1}});
  };
  const uint16_t even_bias = chroma_down_ == 2 ? 8 : 4;
  const uint16_t odd_bias = chroma_down_ == 2 ? 7 : 8;
  run_variant(choose_variant(variants, {ScheduleKind::simd, fast_.isa}), {},
              Buffer(planes_[0].row(y), {{width_, 1}}).raw(), chroma(1, y / chroma_down_).raw(),
              chroma(1, far_row(y)).raw(), chroma(2, y / chroma_down_).raw(),
              chroma(2, far_row(y)).raw(), &half_width, &even_bias, &odd_bias,
              Buffer(to, {{3, 1}, {width_, 3}}).raw());
}

}  // namespace calotype::detail
