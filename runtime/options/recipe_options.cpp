#include "runtime/options/recipe_options.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/options/values.h"

namespace calotype {
namespace {

template <typename Choice>
void set_choice(Choice& choice, std::string_view text, std::span<const std::string_view> names,
                std::string_view what) {
  choice = static_cast<Choice>(position_of(text, names, what));
}

PerChannel parse_per_channel(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() != 1 && parts.size() != 3) {
    refuse_value("one number, or three with commas between", text);
  }
  return {parse_real(parts[0]), parse_real(parts[1 % parts.size()]), parse_real(parts.back())};
}

/// In the order in which they apply: the colour and the type adapt what the last three override.
constexpr auto all_recipe_options = std::to_array<RecipeOption>({
    {"--size", "WxH", "Output size; one number means a square [512x512]",
     [](Recipe& recipe, std::string_view text) {
       const Size size = parse_sides(text);
       recipe.width = static_cast<int>(size.width);
       recipe.height = static_cast<int>(size.height);
     }},
    {"--filter", "NAME",
     "OpenCV's linear, nearest, cubic, area, lanczos4;\n"
     "Pillow's pil-nearest, pil-box, pil-bilinear,\n"
     "pil-hamming, pil-bicubic, pil-lanczos [linear]",
     [](Recipe& recipe, std::string_view text) { recipe.filter = parse_filter(text); }},
    {"--fit", "NAME", "stretch, crop to cover, or pad to fit [stretch]",
     [](Recipe& recipe, std::string_view text) { set_choice(recipe.fit, text, fit_names, "fit"); }},
    {"--crop-pct", "X", "For --fit crop: the share of the side to keep\n[1; torchvision's 0.875]",
     [](Recipe& recipe, std::string_view text) { recipe.crop_pct = parse_real(text); }},
    {"--pad-value", "N", "For --fit pad: 0 to 255 [0]",
     [](Recipe& recipe, std::string_view text) {
       recipe.pad_value = static_cast<int>(parse_whole(text, 0, 255));
     }},
    {"--color", "NAME", "gray, rgb or bgr [gray]",
     [](Recipe& recipe, std::string_view text) {
       recipe = adapt(recipe, static_cast<Color>(position_of(text, color_names, "colour")), {});
     }},
    {"--luma", "NAME",
     "How colour becomes gray: bt601, opencv (as\nimread), pillow (as convert(\"L\")) [bt601]",
     [](Recipe& recipe, std::string_view text) {
       set_choice(recipe.luma, text, luma_names, "rule");
     }},
    {"--no-exif", "", "Ignore the EXIF orientation",
     [](Recipe& recipe, std::string_view /*text*/) { recipe.apply_exif = false; }},
    {"--fast-decode", "", "Shrink large JPEGs while decoding; changes\npixels slightly",
     [](Recipe& recipe, std::string_view /*text*/) { recipe.fast_decode = true; }},
    {"--layout", "NAME", "hwc or chw [hwc]",
     [](Recipe& recipe, std::string_view text) {
       set_choice(recipe.layout, text, layout_names, "layout");
     }},
    {"--dtype", "NAME", "u8, f32 or f16 [u8]",
     [](Recipe& recipe, std::string_view text) {
       for (const DType dtype : {DType::u8, DType::f32, DType::f16}) {
         if (text == name(dtype) || text == long_name(dtype)) {
           recipe = adapt(recipe, {}, dtype);
           return;
         }
       }
       refuse_value("u8, f32 or f16", text);
     }},
    {"--scale", "X", "Floats are (pixel * scale - mean) / std;\n1/255 is a number too [1]",
     [](Recipe& recipe, std::string_view text) { recipe.scale = parse_real(text); }},
    {"--mean", "X[,Y,Z]", "One, or one for each channel of the output [0]",
     [](Recipe& recipe, std::string_view text) { recipe.mean = parse_per_channel(text); }},
    {"--std", "X[,Y,Z]", "Likewise [1]",
     [](Recipe& recipe, std::string_view text) { recipe.std = parse_per_channel(text); }},
});

}  // namespace

std::span<const RecipeOption> recipe_options() {
  return all_recipe_options;
}

void RecipeChoices::choose(std::string_view flag, std::string_view text) {
  Recipe trial;
  std::ranges::find(all_recipe_options, flag, &RecipeOption::flag)->set(trial, text);
  given_.emplace_back(flag, text);
}

Recipe RecipeChoices::applied_to(const Recipe& base) const {
  Recipe recipe = base;
  for (const RecipeOption& option : all_recipe_options) {
    for (const auto& [flag, text] : given_) {
      if (flag == option.flag) {
        option.set(recipe, text);
      }
    }
  }
  return recipe;
}

}  // namespace calotype
