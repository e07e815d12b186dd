#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "calotype/core/error.h"
#include "runtime/base/option_error.h"
#include "runtime/plan/recipes.h"

namespace calotype {
namespace {

constexpr std::array stored_dtypes = {DType::u8, DType::u16, DType::f32, DType::f16};

void check_floats(const Recipe& recipe) {
  const Normaliser normaliser = normaliser_of(adapt(recipe, std::nullopt, DType::f32));
  const bool is_wide = recipe.depth == 16;
  // The brightest 16-bit samples round to the largest half.
  const double largest_half = is_wide ? 65535 : 65504;
  const double largest = recipe.dtype == DType::f16 ? largest_half : 3.4e38;
  for (int c = 0; c < 3; ++c) {
    if (recipe.channels() == 1 &&
        (recipe.mean[c] != recipe.mean[0] || recipe.std[c] != recipe.std[0])) {
      throw OptionError(
          "gray takes one <mean> and one <std>; three are for <color> rgb or bgr. In C++, "
          "all_channels(0.5) gives one");
    }
    const bool fits = std::isfinite(recipe.std[c]) &&
                      std::abs(normaliser.value_of(0, c)) <= largest &&
                      std::abs(normaliser.value_of(is_wide ? 65535 : 255, c)) <= largest;
    if (!fits) {
      detail::refuse(fmt::format("(pixel * {} - {}) / {} does not fit the type {}", recipe.scale,
                                 recipe.mean[c], recipe.std[c], name(recipe.dtype)));
    }
  }
}

void check_samples(const Recipe& recipe) {
  if (std::ranges::count(stored_dtypes, recipe.dtype) == 0) {
    detail::refuse(fmt::format("the type must be u8, f32 or f16, not {}", name(recipe.dtype)));
  }
  if (recipe.depth != 8 && recipe.depth != 16) {
    throw OptionError("<depth> must be 8 or 16");
  }
  if (recipe.dtype == (recipe.depth == 16 ? DType::u8 : DType::u16)) {
    throw OptionError("<dtype> u8 goes with <depth> 8, and u16 with <depth> 16");
  }
  if (recipe.color == Color::index && recipe.filter != Filter::nearest &&
      recipe.filter != Filter::pil_nearest) {
    throw OptionError(fmt::format(
        "<color> index needs the <filter> pil-nearest or nearest; {} would mix the labels",
        name(recipe.filter)));
  }
}

void check_framing(const Recipe& recipe) {
  const auto is_byte = [](int value) { return value >= 0 && value <= 255; };
  if (!is_byte(recipe.pad_value) ||
      (recipe.pad_color && !std::ranges::all_of(*recipe.pad_color, is_byte))) {
    detail::refuse("the pad value must be 0 to 255");
  }
  // Some of timm's models pad around the picture.
  const bool is_share =
      recipe.crop_pct >= 0.1 && recipe.crop_pct <= (recipe.preset == Preset::timm ? 2 : 1);
  if (recipe.crop_pct != 0 && (!is_share || recipe.fit != Fit::crop)) {
    throw OptionError("<crop_pct> must be 0.1 to 1, and needs <fit> crop");
  }
  const auto [shorter, longer] = std::minmax(recipe.resize_to[0], recipe.resize_to[1]);
  if (recipe.resize_to != Recipe().resize_to &&
      (shorter < 1 || longer > max_image_side || recipe.fit != Fit::crop || recipe.crop_pct != 0)) {
    throw OptionError(
        "<resize_to> must be 1 to 16777216 a side, needs <fit> crop, and takes the place of "
        "<crop_pct>");
  }
  if (recipe.crop_mode != CropMode::center && recipe.fit != Fit::crop) {
    throw OptionError("<crop_mode> needs <fit> crop");
  }
}

}  // namespace

void check_scale(const Recipe& recipe, const Chosen& chosen) {
  if (chosen.scale || recipe.scale != recipe_of(recipe.preset).scale) {
    return;
  }
  const auto is_share = [](double value) { return value > 0 && value < 1; };
  const double mean = std::ranges::max(recipe.mean);
  const double deviation = std::ranges::max(recipe.std);
  const auto refuse = [](const std::string& range, const std::string& fitting,
                         const char* as_it_is) {
    detail::refuse(
        fmt::format("the mean and the std are for pixels from {}; give {}, or {} to go on", range,
                    option_words("scale", fitting), option_words("scale", as_it_is)));
  };
  const std::string full = recipe.depth == 16 ? "65535" : "255";
  if (recipe.scale == 1 && mean < 1 && deviation <= 1 && (is_share(mean) || is_share(deviation))) {
    refuse("0 to 1, but these run to " + full, "1/" + full, "1");
  }
  if (recipe.scale < 1 && recipe.depth == 8 && (mean > 2 || deviation > 5)) {
    refuse("0 to 255, but the preset scales them to 1", "1", "1/255");
  }
}

void check_recipe(const Recipe& recipe) {
  const int width = recipe.width;
  const int height = recipe.height;
  if (std::min(width, height) < 1 || std::max(width, height) > max_image_side) {
    detail::refuse(fmt::format("the size must be 1 to {} pixels a side, not {}x{}", max_image_side,
                               width, height));
  }
  check_samples(recipe);
  if (recipe.row_bytes() > max_image_bytes) {
    detail::refuse(fmt::format("one image of {}x{} would be over 2 GiB", width, height));
  }
  check_framing(recipe);
  if (recipe.fast_decode && !is_antialiased(recipe.filter)) {
    throw OptionError(fmt::format(
        "<fast_decode> needs an antialiased <filter>, such as area or pil-bilinear; with {} the "
        "pixels would change too much",
        name(recipe.filter)));
  }
  if (is_float(recipe.dtype)) {
    check_floats(recipe);
  } else if (recipe != adapt(recipe, std::nullopt, recipe.dtype)) {
    throw OptionError("<scale>, <mean> and <std> need <dtype> f32 or f16");
  }
}

}  // namespace calotype
