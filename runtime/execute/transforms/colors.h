#pragma once

#include <array>
#include <string_view>

#include "runtime/plan/plan.h"

// The changes of colour, each with Pillow's very bytes.
namespace calotype {

enum class ColorChange : uint8_t {
  brightness,
  contrast,
  saturation,
  hue,  ///< By a share of a turn.
  sharpness,
  posterize,  ///< To so many bits.
  solarize,   ///< From this level on.
  autocontrast,
  equalize,
};

inline constexpr auto color_change_names =
    std::to_array<std::string_view>({"brightness", "contrast", "saturation", "hue", "sharpness",
                                     "posterize", "solarize", "autocontrast", "equalize"});

/// `amount` is a factor, unless the change says otherwise.
void change_color(Plan& plan, ColorChange change, double amount = 0);

using ByteTable = std::array<uint8_t, 256>;

/// The same table for every channel.
void look_up(Plan& plan, const ByteTable& table);

}  // namespace calotype
