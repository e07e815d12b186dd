#include "runtime/images/recipe_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "calotype/core/error.h"
#include "calotype/ops/resize.h"
#include "runtime/core/option_error.h"
#include "runtime/images/normaliser.h"

namespace calotype {
namespace {

constexpr std::array stored_dtypes = {DType::u8, DType::f32, DType::f16};

void check_floats(const Recipe& recipe) {
  const Normaliser normaliser = normaliser_of(recipe);
  const double largest = recipe.dtype == DType::f16 ? 65504 : 3.4e38;
  for (int c = 0; c < 3; ++c) {
    if (recipe.channels() == 1 &&
        (recipe.mean[c] != recipe.mean[0] || recipe.std[c] != recipe.std[0])) {
      throw OptionError("gray takes one <mean> and one <std>; three are for <color> rgb or bgr");
    }
    const bool fits = std::isfinite(recipe.std[c]) &&
                      std::abs(normaliser.value_of(c, 0)) <= largest &&
                      std::abs(normaliser.value_of(c, 255)) <= largest;
    if (!fits) {
      detail::refuse(fmt::format("(pixel * {} - {}) / {} does not fit the type {}", recipe.scale,
                                 recipe.mean[c], recipe.std[c], name(recipe.dtype)));
    }
  }
}

}  // namespace

void check_recipe(const Recipe& recipe) {
  const int width = recipe.width;
  const int height = recipe.height;
  if (std::min(width, height) < 1 || std::max(width, height) > max_image_side) {
    detail::refuse(fmt::format("the size must be 1 to {} pixels a side, not {}x{}", max_image_side,
                               width, height));
  }
  if (std::ranges::count(stored_dtypes, recipe.dtype) == 0) {
    detail::refuse(fmt::format("the type must be u8, f32 or f16, not {}", name(recipe.dtype)));
  }
  if (recipe.row_bytes() > max_image_bytes) {
    detail::refuse(fmt::format("one image of {}x{} would be over 2 GiB", width, height));
  }
  if (recipe.pad_value < 0 || recipe.pad_value > 255) {
    detail::refuse("the pad value must be 0 to 255");
  }
  const bool is_share = recipe.crop_pct >= 0.1 && recipe.crop_pct <= 1;
  if (recipe.crop_pct != 0 && (!is_share || recipe.fit != Fit::crop)) {
    throw OptionError("<crop_pct> must be 0.1 to 1, and needs <fit> crop");
  }
  if (recipe.fast_decode && !is_antialiased(recipe.filter)) {
    throw OptionError(fmt::format(
        "<fast_decode> needs an antialiased <filter>, such as area or pil-bilinear; with {} the "
        "pixels would change too much",
        name(recipe.filter)));
  }
  if (recipe.dtype != DType::u8) {
    check_floats(recipe);
  } else if (recipe != adapt(recipe, std::nullopt, DType::u8)) {
    throw OptionError("<scale>, <mean> and <std> need <dtype> f32 or f16");
  }
}

}  // namespace calotype
