#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "calotype/core/image.h"
#include "calotype/core/thread_pool.h"

// Which pictures the resize takes. The library and the C kit both check by these rules, and each
// words the faults in its own way.
namespace calotype::detail {

/// The resize computes more for each byte than the other kernels do, so threads pay sooner.
inline constexpr int64_t least_parallel_resize_bytes = least_parallel_bytes / 8;

enum class PictureFault { none, no_pixels, stride_too_short, too_large };

inline bool is_too_large(int64_t width, int64_t height, uint64_t stride) {
  return std::max(width, height) > max_image_side ||
         std::cmp_greater(stride, max_image_bytes / height);
}

inline PictureFault fault_of(const ImageView& view) {
  if (view.data == nullptr || view.width < 1 || view.height < 1) {
    return PictureFault::no_pixels;
  }
  const auto bits = static_cast<uint64_t>(int64_t{view.stride});
  const uint64_t stride = view.stride < 0 ? -bits : bits;
  if (stride < uint64_t{1} * view.width * view.channels) {
    return PictureFault::stride_too_short;
  }
  return is_too_large(view.width, view.height, stride) ? PictureFault::too_large
                                                       : PictureFault::none;
}

/// For pictures without a fault.
inline bool overlap(const ImageView& a, const ImageView& b) {
  const auto extent_of = [](const ImageView& view) {
    const auto top = reinterpret_cast<uintptr_t>(view.row(0));
    const auto bottom = reinterpret_cast<uintptr_t>(view.row(view.height - 1));
    return std::pair(std::min(top, bottom), std::max(top, bottom) + view.row_bytes());
  };
  const auto [a_begin, a_end] = extent_of(a);
  const auto [b_begin, b_end] = extent_of(b);
  return a_begin < b_end && b_begin < a_end;
}

}  // namespace calotype::detail
