#include "calotype/dataset/recipe.h"

#include <algorithm>
#include <limits>

#include "runtime/plan/recipes.h"

namespace calotype {

Dims Recipe::shape(int64_t rows) const {
  if (layout == Layout::chw) {
    return {rows, channels(), height, width};
  }
  return channels() == 1 ? Dims{rows, height, width} : Dims{rows, height, width, 3};
}

Recipe recipe_of(Preset preset) {
  if (preset == Preset::none) {
    return {};
  }
  Recipe recipe{.width = 224,
                .height = 224,
                .luma = Luma::opencv,
                .color = Color::rgb,
                .dtype = DType::f32,
                .layout = Layout::chw,
                .scale = 1.0 / 255,
                .preset = preset,
                .alpha = Alpha::drop};
  if (preset == Preset::torchvision || preset == Preset::timm) {
    recipe.filter = preset == Preset::timm ? Filter::pil_bicubic : Filter::pil_bilinear;
    recipe.luma = Luma::pillow;
    recipe.fit = Fit::crop;
    recipe.mean = {0.485, 0.456, 0.406};
    recipe.std = {0.229, 0.224, 0.225};
  } else if (preset == Preset::transformers) {
    recipe.filter = Filter::pil_bilinear;
    recipe.luma = Luma::pillow;
    recipe.mean = recipe.std = all_channels(0.5);
  } else if (preset == Preset::blob) {
    recipe.color = Color::bgr;
    recipe.scale = 1;
  } else {
    recipe.width = recipe.height = 640;
    recipe.fit = Fit::pad;
    recipe.pad_value = 114;
  }
  return recipe;
}

Recipe adapt(Recipe recipe, std::optional<Color> color, std::optional<DType> dtype) {
  if (color == Color::index && color != recipe.color) {
    // OpenCV's nearest lies half a pixel off every other filter.
    recipe.filter = recipe.filter == Filter::nearest ? recipe.filter : Filter::pil_nearest;
    recipe.color = Color::index;
    recipe.fast_decode = false;
    recipe.pad_value = 0;
    recipe.pad_color.reset();
    recipe.alpha = Alpha::drop;
    recipe = adapt(recipe, std::nullopt, recipe.depth == 16 ? DType::u16 : DType::u8);
  }
  if (color && color != recipe.color) {
    for (PerChannel* values : {&recipe.mean, &recipe.std}) {
      const auto [first, second, third] = *values;
      std::ranges::reverse(*values);
      if (color == Color::gray && (first != second || first != third)) {
        values->fill((first + second + third) / 3);
      }
    }
    recipe.color = *color;
  }
  recipe.dtype = dtype.value_or(recipe.dtype);
  if (dtype == DType::u8 || dtype == DType::u16) {
    recipe.scale = 1;
    recipe.mean = Recipe().mean;
    recipe.std = Recipe().std;
  }
  return recipe;
}

Normaliser normaliser_of(const Recipe& recipe) {
  using enum Normaliser::Operation;
  Normaliser normaliser{recipe.depth == 16 ? DType::u16 : DType::u8};
  if (is_float(recipe.dtype)) {
    // With a scale of 1/255, the product in double gives torchvision's result.
    normaliser.add(recipe.preset == Preset::blob ? multiply : multiply_in_double, recipe.scale);
    normaliser.steps.push_back({subtract, {recipe.mean[0], recipe.mean[1], recipe.mean[2]}});
    normaliser.steps.push_back({divide, {recipe.std[0], recipe.std[1], recipe.std[2]}});
    // The brightest 16-bit samples are past the largest half, but within its rounding.
    normaliser.add(limit, recipe.dtype == DType::f16 ? 65504 : std::numeric_limits<float>::max(),
                   recipe.dtype);
  }
  return normaliser;
}

std::shared_ptr<const OutputFormat> output_format_of(const Recipe& recipe) {
  return std::make_shared<const OutputFormat>(normaliser_of(recipe), recipe.channels(),
                                              recipe.layout, recipe.color == Color::bgr);
}

}  // namespace calotype
