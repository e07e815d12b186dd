#pragma once

#include <array>
#include <cstddef>
#include <string_view>

// The resize's filters.
namespace calotype {

/// OpenCV's five filters and Pillow's six. docs/reference/pixels.md says how closely each is
/// matched.
enum class Filter {
  linear,
  nearest,
  cubic,
  area,
  lanczos4,
  pil_nearest,
  pil_box,
  pil_bilinear,
  pil_hamming,
  pil_bicubic,
  pil_lanczos,
};

/// In the order of the enumerators.
inline constexpr std::array<std::string_view, 11> filter_names = {
    "linear",  "nearest",      "cubic",       "area",        "lanczos4",   "pil-nearest",
    "pil-box", "pil-bilinear", "pil-hamming", "pil-bicubic", "pil-lanczos"};

constexpr std::string_view name(Filter filter) {
  return filter_names[static_cast<size_t>(filter)];
}

/// Whether it averages over all the pixels that an output covers when it shrinks.
constexpr bool is_antialiased(Filter filter) {
  return filter == Filter::area || filter >= Filter::pil_box;
}

}  // namespace calotype
