#include "runtime/codecs/jpeg/baseline_jpeg.h"

#include <algorithm>
#include <memory>

#include "runtime/codecs/jpeg/jpeg_plane.h"
#include "runtime/portable/halide_buffer.h"

namespace calotype::detail {
namespace {

/// What the generator jpeg_color needs.
constexpr int least_color_width = 32;

int pieces_of(int whole, int piece) {
  return (whole + piece - 1) / piece;
}

bool has_usual_sampling(const BaselineJpeg& jpeg, const ImageView& pixels) {
  const auto& luma = jpeg.components[0];
  const bool plain_chroma = std::ranges::all_of(std::span(jpeg.components).subspan(1),
                                                [](auto& c) { return c.across * c.down == 1; });
  return plain_chroma && luma.across <= 2 && luma.down <= 2 &&
         (pixels.channels == 1 || (luma.down <= luma.across && pixels.width >= least_color_width));
}

/// Decodes a row of MCUs at a time, and of each only the run that has needed pixels.
class McuRows {
 public:
  McuRows(const BaselineJpeg& jpeg, const FastPath& fast, EntropyDecoder& entropy)
      : fast_(fast),
        entropy_(entropy),
        across_(jpeg.components[0].across),
        down_(jpeg.components[0].down),
        mcus_across_(pieces_of(fast.pixels.width, 8 * across_)),
        chroma_height_(pieces_of(fast.pixels.height, down_)) {
    // The run's own edges are upsampled as if they were the picture's, so it has a margin.
    const int right = std::min(fast.needed.right, fast.pixels.width);
    const int left = std::max(std::min(fast.needed.left - 2, right - least_color_width), 0);
    first_mcu_ = left / (8 * across_);
    mcus_ = std::min(pieces_of(std::max(right + 2, least_color_width), 8 * across_), mcus_across_) -
            first_mcu_;
    left_ = 8 * across_ * first_mcu_;
    width_ = std::min(8 * across_ * mcus_, fast.pixels.width - left_);

    for (int c = 0; c < fast.pixels.channels; ++c) {
      planes_.emplace_back(jpeg.components[c], mcus_, c == 0 ? fast.pixels.height : chroma_height_,
                           fast.isa);
    }
    for (int y = 0; y < fast.pixels.height; ++y) {
      if (fast.needed.has_row(y)) {
        last_needed_row_ = y;
        planes_[0].need_row(y);
        for (JpegPlane& chroma : std::span(planes_).subspan(1)) {
          chroma.need_row(y / down_);
          chroma.need_row(far_row(y));
        }
      }
    }
  }

  bool decode() {
    const int height = fast_.pixels.height;
    const int mcu_rows = pieces_of(height, 8 * down_);
    for (int mcu_row = 0, y = 0; mcu_row < mcu_rows; ++mcu_row) {
      if (!decode_row(mcu_row)) {
        return false;
      }
      // The last row waits for the chroma below it.
      for (; y < (mcu_row + 1 == mcu_rows ? height : 8 * down_ * (mcu_row + 1) - 1); ++y) {
        if (fast_.needed.has_row(y)) {
          write_row(y);
        }
      }
      if (fast_.needed.may_stop_early && y > last_needed_row_) {
        return true;
      }
    }
    return entropy_.finished();
  }

 private:
  /// The row of chroma that is second nearest to a row of pixels.
  [[nodiscard]] int far_row(int y) const {
    return down_ == 1 ? y : std::clamp(y / 2 + (y % 2 == 0 ? -1 : 1), 0, chroma_height_ - 1);
  }

  bool decode_row(int mcu_row) {
    std::array<BlockRows, 3> blocks;
    for (size_t c = 0; c < planes_.size(); ++c) {
      blocks.at(c) = planes_[c].blocks_for(mcu_row);
    }
    if (!entropy_.decode(first_mcu_, {})) {
      return false;
    }
    for (int done = 0; done < mcus_; done += JpegPlane::most_mcus) {
      const int count = std::min(mcus_ - done, JpegPlane::most_mcus);
      if (!entropy_.decode(count, blocks)) {
        return false;
      }
      for (size_t c = 0; c < planes_.size(); ++c) {
        if (blocks.at(c).first != nullptr && !planes_[c].transform(mcu_row, done, count)) {
          return false;
        }
      }
    }
    for (JpegPlane& chroma : std::span(planes_).subspan(1)) {
      const int width = pieces_of(width_, across_);
      for (int y = 8 * mcu_row; y < 8 * mcu_row + 8; ++y) {
        uint8_t* row = chroma.row(y);
        row[-1] = row[0];
        row[width] = row[width - 1];
      }
    }
    return entropy_.decode(mcus_across_ - first_mcu_ - mcus_, {});
  }

  void write_row(int y) {
    uint8_t* const to = fast_.pixels.row(y) + ptrdiff_t{left_} * fast_.pixels.channels;
    if (planes_.size() == 1) {
      std::copy_n(planes_[0].row(y), width_, to);
      return;
    }
    static const Variants variants = variants_of("jpeg_color", "u8", "");
    const auto chroma = [&](int c, int row) {
      return Buffer(planes_[c].row(row) - 1, {{pieces_of(width_, across_) + 66, 1}});
    };
    const bool half_width = across_ == 2;
    const uint16_t even_bias = down_ == 2 ? 8 : 4;
    const uint16_t odd_bias = down_ == 2 ? 7 : 8;
    run_variant(choose_variant(variants, {ScheduleKind::simd, fast_.isa}), {},
                Buffer(planes_[0].row(y), {{width_, 1}}).raw(), chroma(1, y / down_).raw(),
                chroma(1, far_row(y)).raw(), chroma(2, y / down_).raw(),
                chroma(2, far_row(y)).raw(), &half_width, &even_bias, &odd_bias,
                Buffer(to, {{3, 1}, {width_, 3}}).raw());
  }

  const FastPath& fast_;
  EntropyDecoder& entropy_;
  /// The luma's blocks in an MCU.
  int across_;
  int down_;
  int mcus_across_;
  int chroma_height_;
  int last_needed_row_ = 0;
  /// The run, in MCUs and in pixels.
  int first_mcu_ = 0;
  int mcus_ = 0;
  int left_ = 0;
  int width_ = 0;
  std::vector<JpegPlane> planes_;
};

}  // namespace

bool decode_baseline_jpeg(const BaselineJpeg& jpeg, const FastPath& fast) {
  if (!has_usual_sampling(jpeg, fast.pixels)) {
    return false;
  }
#ifdef __x86_64__
  // SSE2 cannot shuffle bytes, so libjpeg's hand-written interleaving wins there.
  if (fast.isa == Isa::baseline && fast.pixels.channels == 3) {
    return false;
  }
#endif
  const auto entropy = std::make_unique_for_overwrite<EntropyDecoder>();
  uint8_t* const room = fast.workspace.reserve(jpeg.scan.size() + EntropyDecoder::room_after_scan);
  return entropy->start(jpeg, room, fast.isa) && McuRows(jpeg, fast, *entropy).decode();
}

}  // namespace calotype::detail
