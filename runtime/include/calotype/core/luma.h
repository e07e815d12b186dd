#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// How colour becomes gray.
namespace calotype {

/// Whose way of turning a colour file gray to follow. docs/reference/pixels.md has the rules.
enum class Luma { bt601, opencv, pillow };

inline constexpr std::array<std::string_view, 3> luma_names = {"bt601", "opencv", "pillow"};

constexpr std::string_view name(Luma luma) {
  return luma_names[static_cast<size_t>(luma)];
}

/// gray = (red * R + green * G + blue * B + 2^15) >> 16, where green = 2^16 - red - blue.
struct LumaWeights {
  int16_t red;
  int16_t blue;
};

/// cv2.cvtColor's 15-bit weights.
inline constexpr LumaWeights cvtcolor_weights{2 * 9798, 2 * 3735};
/// The 14-bit weights in OpenCV's image readers.
inline constexpr LumaWeights imread_weights{4 * 4899, 4 * 1868};
/// Pillow's weights, which are libjpeg's too.
inline constexpr LumaWeights pillow_weights{19595, 7471};

}  // namespace calotype
