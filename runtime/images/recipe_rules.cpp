#include "runtime/images/recipe_rules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "calotype/core/error.h"
#include "calotype/ops/resize.h"
#include "runtime/core/text.h"

namespace calotype {
namespace {

constexpr std::array stored_dtypes = {DType::u8, DType::f32, DType::f16};
constexpr std::array stored_dtype_names = {name(DType::u8), name(DType::f32), name(DType::f16)};

void check_floats(const Recipe& recipe) {
  const double largest = recipe.dtype == DType::f16 ? 65504 : 3.4e38;
  for (int c = 0; c < 3; ++c) {
    if (recipe.channels() == 1 &&
        (recipe.mean[c] != recipe.mean[0] || recipe.std[c] != recipe.std[0])) {
      detail::refuse("gray takes one --mean and one --std; three are for --color rgb or bgr");
    }
    const bool fits = std::isfinite(recipe.std[c]) && std::abs(value_of(recipe, c, 0)) <= largest &&
                      std::abs(value_of(recipe, c, 255)) <= largest;
    if (!fits) {
      detail::refuse(fmt::format("(pixel * {} - {}) / {} does not fit the type {}", recipe.scale,
                                 recipe.mean[c], recipe.std[c], name(recipe.dtype)));
    }
  }
}

template <typename Choice>
void read_choice(const Json& stored, const char* key, std::span<const std::string_view> names,
                 Choice& choice) {
  if (stored.contains(key)) {
    choice = static_cast<Choice>(position_of(stored.at(key).get<std::string>(), names, key));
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
    detail::refuse("--crop-pct must be 0.1 to 1, and needs --fit crop");
  }
  if (recipe.fast_decode && !is_antialiased(recipe.filter)) {
    detail::refuse(fmt::format(
        "--fast-decode needs an antialiased --filter, such as area or pil-bilinear; with {} the "
        "pixels would change too much",
        name(recipe.filter)));
  }
  if (recipe.dtype != DType::u8) {
    check_floats(recipe);
  } else if (recipe != adapt(recipe, std::nullopt, DType::u8)) {
    detail::refuse("--scale, --mean and --std need --dtype f32 or f16");
  }
}

float value_of(const Recipe& recipe, int channel, int byte) {
  // OpenCV multiplies by a float. In double, 1/255 gives what dividing a float by 255 does.
  const float scaled = recipe.preset == Preset::blob
                           ? static_cast<float>(byte) * static_cast<float>(recipe.scale)
                           : static_cast<float>(byte * recipe.scale);
  return (scaled - static_cast<float>(recipe.mean[channel])) /
         static_cast<float>(recipe.std[channel]);
}

Json recipe_to_json(const Recipe& recipe) {
  const auto among = [](const auto& names, auto choice) {
    return names[static_cast<size_t>(choice)];
  };
  const auto of_channels = [&](const PerChannel& values) {
    return std::vector(values.begin(), values.begin() + recipe.channels());
  };
  return {{"size", {recipe.width, recipe.height}},
          {"filter", name(recipe.filter)},
          {"luma", name(recipe.luma)},
          {"exif", recipe.apply_exif},
          {"color", among(color_names, recipe.color)},
          {"fit", among(fit_names, recipe.fit)},
          {"crop_pct", recipe.crop_pct},
          {"pad_value", recipe.pad_value},
          {"dtype", name(recipe.dtype)},
          {"layout", among(layout_names, recipe.layout)},
          {"scale", recipe.scale},
          {"mean", of_channels(recipe.mean)},
          {"std", of_channels(recipe.std)},
          {"fast_decode", recipe.fast_decode},
          {"preset", among(preset_names, recipe.preset)}};
}

Recipe recipe_from_json(const Json& stored) {
  Recipe recipe;
  try {
    const Json known = recipe_to_json(recipe);
    for (const auto& [key, value] : stored.items()) {
      if (!known.contains(key)) {
        detail::refuse(fmt::format("this release has no option '{}'", printable(key)));
      }
    }
    recipe.width = whole_from_json<int>(stored.at("size").at(0));
    recipe.height = whole_from_json<int>(stored.at("size").at(1));
    read_choice(stored, "filter", filter_names, recipe.filter);
    read_choice(stored, "luma", luma_names, recipe.luma);
    read_choice(stored, "color", color_names, recipe.color);
    read_choice(stored, "fit", fit_names, recipe.fit);
    read_choice(stored, "layout", layout_names, recipe.layout);
    read_choice(stored, "preset", preset_names, recipe.preset);
    size_t dtype = 0;
    read_choice(stored, "dtype", stored_dtype_names, dtype);
    recipe.dtype = stored_dtypes[dtype];
    recipe.apply_exif = stored.at("exif");
    recipe.pad_value = whole_from_json<int>(stored.value("pad_value", Json(0)));
    recipe.crop_pct = stored.value("crop_pct", 0.0);
    recipe.scale = stored.value("scale", 1.0);
    recipe.fast_decode = stored.value("fast_decode", false);
    for (int c = 0; c < 3 && stored.contains("mean"); ++c) {
      recipe.mean[c] = stored.at("mean").at(c % recipe.channels());
      recipe.std[c] = stored.at("std").at(c % recipe.channels());
    }
    check_recipe(recipe);
  } catch (const Json::exception&) {
    throw Error(ErrorCode::bad_data, "damaged recipe");
  } catch (const Error& error) {
    throw Error(ErrorCode::bad_data, fmt::format("damaged recipe ({})", error.what()));
  }
  return recipe;
}

std::string difference_between(const Recipe& before, const Recipe& now) {
  const auto words = [](const std::string& key, const Json& value) {
    if (key == "size") {
      return value[0].dump() + "x" + value[1].dump();
    }
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
  const Json old_options = recipe_to_json(before);
  const Json new_options = recipe_to_json(now);
  std::vector<std::string> changes;
  for (const auto& [key, value] : new_options.items()) {
    const bool same_values =
        (key == "mean" && before.mean == now.mean) || (key == "std" && before.std == now.std);
    if (old_options[key] != value && !same_values) {
      changes.push_back(
          fmt::format("{} {} is now {}", key, words(key, old_options[key]), words(key, value)));
    }
  }
  return fmt::format("{}", fmt::join(changes, ", "));
}

}  // namespace calotype
