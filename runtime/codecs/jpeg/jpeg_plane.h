#pragma once

#include <array>
#include <vector>

#include "runtime/codecs/jpeg/jpeg_entropy.h"
#include "runtime/dispatch/variants.h"
#include "runtime/portable/jpeg_layout.h"

// Holds a JPEG's luma or chroma while the fast path decodes it.
namespace calotype::detail {

/// One component on its way from coefficients to samples. It keeps those of the latest two rows of
/// MCUs, each row with a margin on both sides.
class JpegPlane {
 public:
  /// So few that their coefficients stay in the first cache.
  static constexpr int most_mcus = 32;

  /// For a run of `mcus` in each row of MCUs.
  JpegPlane(const BaselineJpeg::Component& component, int mcus, int height, Isa isa);

  void need_row(int y) { needed_[y] = 1; }

  /// Where the entropy decoder puts the next MCUs of that row.
  [[nodiscard]] BlockRows blocks_for(int mcu_row);

  /// Turns those into the needed samples. False if one is too extreme.
  [[nodiscard]] bool transform(int mcu_row, int first_mcu, int mcus);

  [[nodiscard]] uint8_t* row(int y) { return &samples_[(y % (16 * down_)) * stride_ + margin]; }

 private:
  static constexpr ptrdiff_t margin = 64;

  struct alignas(64) Group {
    std::array<int16_t, size_t{64} * blocks_per_group> halves;
  };

  const Variant& variant_;
  int across_;
  int down_;
  std::array<uint32_t, words_per_block> quantisers_{};
  std::vector<uint8_t> needed_;
  std::vector<Group> groups_;
  ptrdiff_t stride_;
  std::vector<uint8_t> samples_;
};

}  // namespace calotype::detail
