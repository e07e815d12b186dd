#pragma once

#include <array>
#include <vector>

#include "runtime/codecs/jpeg/jpeg_blocks.h"
#include "runtime/compute/dispatch/variants.h"

// Holds a JPEG's luma or chroma while the fast path decodes it.
namespace calotype::detail {

/// One component on its way from coefficients to samples. It keeps those of the latest two rows of
/// MCUs, each row with a margin on both sides.
class JpegPlane {
 public:
  struct Shape {
    /// Of the samples that a block becomes: 8, 4, 2 or 1.
    int block_side;
    /// The run in each row of MCUs, and how many of those are transformed at once.
    int mcus;
    int mcus_at_once;
    int mcu_rows;
  };

  JpegPlane(const JpegComponent& component, const Shape& shape, Isa isa);

  [[nodiscard]] int mcu_width() const { return across_ * side_; }
  [[nodiscard]] int mcu_height() const { return down_ * side_; }

  void need_row(int y) { needed_[y] = 1; }

  /// Where the entropy decoder puts the next MCUs of that row.
  [[nodiscard]] BlockRows blocks_for(int mcu_row);

  /// Turns those into the needed samples. False if one is too extreme.
  [[nodiscard]] bool transform(int mcu_row, int first_mcu, int mcus);

  [[nodiscard]] uint8_t* row(int y) {
    return &samples_[(y & (2 * mcu_height() - 1)) * stride_ + margin];
  }

 private:
  static constexpr ptrdiff_t margin = 64;

  struct alignas(64) Group {
    std::array<int16_t, size_t{64} * blocks_per_group> halves;
  };

  [[nodiscard]] bool transform_groups(std::span<Group> groups, int top, ptrdiff_t left);

  const Variant& variant_;
  int across_;
  int down_;
  int side_;
  std::array<uint32_t, words_per_block> quantisers_{};
  std::vector<uint8_t> needed_;
  std::vector<Group> groups_;
  ptrdiff_t stride_;
  std::vector<uint8_t> samples_;
};

}  // namespace calotype::detail
