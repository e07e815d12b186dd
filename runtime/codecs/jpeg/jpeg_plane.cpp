#include "runtime/codecs/jpeg/jpeg_plane.h"

#include <algorithm>

#include "runtime/portable/halide_buffer.h"

namespace calotype::detail {
namespace {

int64_t groups_for(int blocks) {
  return (blocks + blocks_per_group - 1) / blocks_per_group;
}

const Variant& block_kernel(Isa isa) {
  static const Variants variants = variants_of("jpeg_blocks", "u8", "");
  return choose_variant(variants, {ScheduleKind::simd, isa});
}

}  // namespace

JpegPlane::JpegPlane(const BaselineJpeg::Component& component, int mcus, int height, Isa isa)
    : variant_(block_kernel(isa)),
      across_(component.across),
      down_(component.down),
      needed_(height + 8 * down_),
      groups_(down_ * groups_for(across_ * std::min(mcus, most_mcus))),
      stride_(groups_for(across_ * mcus) * blocks_per_group * 8 + 3 * margin),
      samples_(stride_ * 16 * down_) {
  for (int k = 0; k < 64; ++k) {
    const int half = half_for(k / 8, k % 8);
    quantisers_.at(half / 2) |= uint32_t{component.quantisers[k]} << (16 * (half % 2));
  }
}

BlockRows JpegPlane::blocks_for(int mcu_row) {
  const auto rows = std::span(needed_).subspan(size_t{8} * down_ * mcu_row, size_t{8} * down_);
  if (std::ranges::max(rows) == 0) {
    return {};
  }
  // The groups follow each other without a gap.
  return {reinterpret_cast<int16_t*>(groups_.data()),
          std::ssize(groups_) / down_ * std::ssize(groups_[0].halves)};
}

bool JpegPlane::transform(int mcu_row, int first_mcu, int mcus) {
  constexpr int64_t group_words = int64_t{blocks_per_group} * words_per_block;
  const int64_t count = groups_for(across_ * mcus);
  for (int block_row = 0; block_row < down_; ++block_row) {
    const int top = 8 * (down_ * mcu_row + block_row);
    std::array<uint8_t, 8> rows{};
    int64_t row_count = 0;
    for (uint8_t y = 0; y < 8; ++y) {
      rows.at(row_count) = y;
      row_count += needed_[top + y];
    }
    Group* const groups = &groups_[block_row * groups_.size() / down_];
    alignas(64) std::array<uint32_t, blocks_per_group> excess{};
    if (row_count > 0) {
      run_variant(
          variant_, {},
          Buffer(groups, DType::u32,
                 {{blocks_per_group, 1}, {words_per_block, blocks_per_group}, {count, group_words}})
              .raw(),
          Buffer(quantisers_.data(), {{words_per_block, 1}}).raw(),
          Buffer(rows.data(), {{row_count, 1}}).raw(),
          Buffer(row(top) + ptrdiff_t{8} * across_ * first_mcu, DType::u32,
                 {{2, 1}, {count * blocks_per_group, 2}, {8, stride_ / 4}})
              .raw(),
          Buffer(excess.data(), {{blocks_per_group, 1}}).raw());
    }
    if (std::ranges::max(excess) != 0) {
      return false;
    }
    std::memset(groups, 0, count * sizeof(Group));
  }
  return true;
}

}  // namespace calotype::detail
