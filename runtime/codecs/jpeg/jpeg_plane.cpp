#include "runtime/codecs/jpeg/jpeg_plane.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/portable/halide_buffer.h"

namespace calotype::detail {
namespace {

int64_t groups_for(int blocks) {
  return JpegFrame::pieces_of(blocks, blocks_per_group);
}

const Variant& block_kernel(unsigned side, Isa isa) {
  static const std::array by_side = {variants_of("jpeg_small_blocks", "u8", "eighth"),
                                     variants_of("jpeg_small_blocks", "u8", "quarter"),
                                     variants_of("jpeg_small_blocks", "u8", "half"),
                                     variants_of("jpeg_blocks", "u8", "")};
  return choose_variant(by_side.at(std::countr_zero(side)), {ScheduleKind::simd, isa});
}

}  // namespace

JpegPlane::JpegPlane(const JpegComponent& component, const Shape& shape, Isa isa)
    : variant_(block_kernel(shape.block_side, isa)),
      across_(component.across),
      down_(component.down),
      side_(shape.block_side),
      needed_(size_t{1} * shape.mcu_rows * mcu_height()),
      groups_(down_ * groups_for(across_ * shape.mcus_at_once)),
      stride_(groups_for(across_ * shape.mcus) * blocks_per_group * side_ + 3 * margin),
      samples_(stride_ * 2 * mcu_height()) {
  for (int k = 0; k < 64; ++k) {
    const int half = half_for(k / 8, k % 8);
    quantisers_.at(half / 2) |= uint32_t{component.quantisers[k]} << (16 * (half % 2));
  }
}

BlockRows JpegPlane::blocks_for(int mcu_row) {
  if (std::ranges::max(
          std::span(needed_).subspan(size_t{1} * mcu_height() * mcu_row, mcu_height())) == 0) {
    return {};
  }
  // The groups follow each other without a gap.
  return {reinterpret_cast<int16_t*>(groups_.data()),
          std::ssize(groups_) / down_ * std::ssize(groups_[0].halves), side_ > 1};
}

bool JpegPlane::transform(int mcu_row, int first_mcu, int mcus) {
  for (int block_row = 0; block_row < down_; ++block_row) {
    const std::span groups =
        std::span(groups_).subspan(block_row * groups_.size() / down_, groups_for(across_ * mcus));
    if (!transform_groups(groups, side_ * (down_ * mcu_row + block_row),
                          ptrdiff_t{first_mcu} * mcu_width())) {
      return false;
    }
    std::memset(groups.data(), 0, groups.size_bytes());
  }
  return true;
}

bool JpegPlane::transform_groups(std::span<Group> groups, int top, ptrdiff_t left) {
  std::array<uint8_t, 8> rows{};
  int64_t row_count = 0;
  for (int y = 0; y < side_; ++y) {
    rows.at(row_count) = y;
    row_count += needed_[top + y];
  }
  if (row_count == 0) {
    return true;
  }
  const int64_t blocks = std::ssize(groups) * blocks_per_group;
  const Buffer coefficients(groups.data(), DType::u32,
                            {{blocks_per_group, 1},
                             {words_per_block, blocks_per_group},
                             {std::ssize(groups), int64_t{blocks_per_group} * words_per_block}});
  const Buffer quantisers(quantisers_.data(), {{words_per_block, 1}});
  alignas(64) std::array<uint32_t, blocks_per_group> excess{};
  const Buffer excesses(excess.data(), {{blocks_per_group, 1}});
  if (side_ == 8) {
    run_variant(variant_, {}, coefficients.raw(), quantisers.raw(),
                Buffer(rows.data(), {{row_count, 1}}).raw(),
                Buffer(row(top) + left, DType::u32, {{2, 1}, {blocks, 2}, {8, stride_ / 4}}).raw(),
                excesses.raw());
  } else {
    const DType word = std::array{DType::u8, DType::u16, DType::u32}.at(side_ / 2);
    run_variant(variant_, {}, coefficients.raw(), quantisers.raw(),
                Buffer(row(top) + left, word, {{blocks, 1}, {side_, stride_ / side_}}).raw(),
                excesses.raw());
  }
  return std::ranges::max(excess) == 0;
}

}  // namespace calotype::detail
