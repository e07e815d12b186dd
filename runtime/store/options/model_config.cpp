#include "runtime/store/options/model_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/text.h"
#include "runtime/plan/recipes.h"
#include "runtime/store/options/recipe_json.h"

namespace calotype {
namespace {

/// By Pillow's codes.
constexpr std::array pillow_filters = {Filter::pil_nearest,  Filter::pil_lanczos,
                                       Filter::pil_bilinear, Filter::pil_bicubic,
                                       Filter::pil_box,      Filter::pil_hamming};
constexpr std::array<std::string_view, 6> pillow_filter_words = {"nearest", "lanczos", "bilinear",
                                                                 "bicubic", "box",     "hamming"};

[[noreturn]] void refuse_step(std::string_view step) {
  throw Error(ErrorCode::bad_data, fmt::format("Calotype does not reproduce {}", printable(step)));
}

Json without_nulls(const Json& object) {
  Json kept = Json::object();
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null()) {
      kept[key] = value;
    }
  }
  return kept;
}

/// A config's members over its defaults. A null takes a default away.
class Config {
 public:
  Config(Json defaults, const Json& given) {
    defaults.update(given);
    values_ = without_nulls(defaults);
  }

  [[nodiscard]] const Json& values() const { return values_; }
  [[nodiscard]] bool is_on(const char* key) const {
    return values_.contains(key) && read(key, [](const Json& value) { return value.get<bool>(); });
  }

  /// The error for a value that `parse` cannot take names the key.
  template <typename Parse>
  std::invoke_result_t<Parse, const Json&> read(const char* key, const Parse& parse) const {
    try {
      return parse(values_.at(key));
    } catch (const Json::exception&) {
      refuse(key);
    } catch (const std::out_of_range&) {
      refuse(key);
    }
  }

  [[nodiscard]] double real(const char* key) const {
    return read(key, [](const Json& value) { return value.get<double>(); });
  }

  [[nodiscard]] PerChannel per_channel(const char* key) const {
    return read(key, [&](const Json& value) {
      if (value.is_array() && value.size() == 3) {
        return value.get<PerChannel>();
      }
      return all_channels((value.is_array() && value.size() == 1 ? value[0] : value).get<double>());
    });
  }

  [[noreturn]] void refuse(const std::string& key) const {
    refuse_step(fmt::format("{} = {:.80}", key, dump_json(values_.value(key, Json()))));
  }

 private:
  Json values_ = {};
};

int side_from(const Json& value) {
  return whole_from_json<int>(value.is_number_float() && std::abs(value.get<double>()) < 1e9 &&
                                      value == std::floor(value.get<double>())
                                  ? Json(value.get<int>())
                                  : value);
}

Recipe timm_recipe(const Json& given) {
  Recipe recipe = recipe_of(Preset::timm);
  const Config config({{"input_size", {3, 224, 224}},
                       {"interpolation", "bicubic"},
                       {"crop_pct", 0.875},
                       {"crop_mode", "center"},
                       {"mean", recipe.mean},
                       {"std", recipe.std}},
                      without_nulls(given));
  const auto position_in = [&](const char* key, std::span<const std::string_view> names) {
    const auto found = std::ranges::find(
        names, config.read(key, [](const Json& value) { return value.get<std::string>(); }));
    if (found == names.end()) {
      config.refuse(key);
    }
    return found - names.begin();
  };
  const auto [channels, height, width] = config.read("input_size", [](const Json& size) {
    return std::array{side_from(size.at(0)), side_from(size.at(1)), side_from(size.at(2))};
  });
  if (channels != 1 && channels != 3) {
    config.refuse("input_size");
  }
  recipe.width = width;
  recipe.height = height;
  recipe.filter = pillow_filters[position_in("interpolation", pillow_filter_words)];
  recipe.crop_mode = static_cast<CropMode>(position_in("crop_mode", crop_mode_names));
  recipe.crop_pct = config.real("crop_pct");
  recipe.mean = config.per_channel("mean");
  recipe.std = config.per_channel("std");
  if (recipe.crop_mode == CropMode::border) {
    std::ranges::transform(recipe.mean, recipe.pad_color.emplace().begin(), [](double mean) {
      return static_cast<int>(std::clamp(std::rint(255 * mean), 0.0, 255.0));
    });
  }
  return channels == 1 ? adapt(recipe, Color::gray, std::nullopt) : recipe;
}

/// Each class's defaults where they differ from ViT's.
const Json& processor_classes() {
  static const Json classes = [] {
    const Json clip = {{"resample", 3},
                       {"do_convert_rgb", true},
                       {"image_mean", {0.48145466, 0.4578275, 0.40821073}},
                       {"image_std", {0.26862954, 0.26130258, 0.27577711}}};
    const Json imagenet = {{"resample", 3},
                           {"image_mean", {0.485, 0.456, 0.406}},
                           {"image_std", {0.229, 0.224, 0.225}}};
    const auto with = [](Json base, const Json& more) {
      base.update(more);
      return base;
    };
    const Json crops = {{"do_center_crop", true}, {"default_to_square", false}};
    return Json{{"ViT", Json::object()},
                {"Beit", {{"resample", 3}}},
                {"Bit", with(clip, crops)},
                {"Blip", with(clip, {{"size", {384, 384}}})},
                {"CLIP", with(clip, crops)},
                {"ConvNext",
                 {{"resample", 3},
                  {"size", {{"shortest_edge", 384}}},
                  {"default_to_square", false},
                  {"crop_pct", 0.875}}},
                {"DeiT", {{"resample", 3}, {"size", {256, 256}}, {"do_center_crop", true}}},
                {"Levit", with(imagenet, crops)},
                {"MobileNetV1", with(crops, {{"size", {{"shortest_edge", 256}}}})},
                {"MobileNetV2", with(crops, {{"size", {{"shortest_edge", 256}}}})},
                {"PoolFormer", with(with(imagenet, crops), {{"crop_pct", 0.9}})},
                {"Siglip",
                 {{"resample", 3},
                  {"size", {224, 224}},
                  {"default_to_square", false},
                  {"do_convert_rgb", true}}}};
  }();
  return classes;
}

/// "CLIP" for CLIPImageProcessorFast or CLIPFeatureExtractor.
std::string family_of(const Json& given) {
  const std::string name = given.value(given.value("image_processor_type", Json()).is_string()
                                           ? "image_processor_type"
                                           : "feature_extractor_type",
                                       "");
  std::vector<std::string> known;
  for (const auto& [family, defaults] : processor_classes().items()) {
    for (const char* ending :
         {"ImageProcessor", "ImageProcessorFast", "ImageProcessorPil", "FeatureExtractor"}) {
      if (name == family + ending) {
        return family;
      }
    }
    known.push_back(family);
  }
  refuse_step(fmt::format("the processor class {:.80}; the classes are those of {}", name,
                          fmt::join(known, ", ")));
}

/// A size in a processor's config: both sides, or the shorter one twice.
struct Edges {
  std::array<int, 2> sides;
  bool is_shortest = false;
};

Edges edges_in(const Config& config, const char* key, bool is_square) {
  return config.read(key, [&](const Json& given) -> Edges {
    if (given.is_number()) {
      return {{side_from(given), side_from(given)}, !is_square};
    }
    if (given.is_array()) {
      return {{side_from(given.at(1)), side_from(given.at(0))}};
    }
    const Json size = without_nulls(given);
    if (size.size() == 1) {
      return {{side_from(size.at("shortest_edge")), side_from(size.at("shortest_edge"))}, true};
    }
    if (size.size() != 2) {
      config.refuse(key);
    }
    return {{side_from(size.at("width")), side_from(size.at("height"))}};
  });
}

/// Three classes scale to another size than they state.
void apply_rule_of(const std::string& family, const Config& config, Edges& scaled,
                   std::optional<Edges>& crop) {
  const auto enlarge = [&](const auto& rule) {
    for (int& side : scaled.sides) {
      const double larger = rule(side);
      side = larger >= 1 && larger <= INT32_MAX ? static_cast<int>(larger) : -1;
    }
  };
  const auto by_crop_pct = [&](int side) { return side / config.real("crop_pct"); };
  if (family == "ConvNext") {
    if (!scaled.is_shortest || (crop && crop->sides != scaled.sides)) {
      config.refuse(scaled.is_shortest ? "crop_size" : "size");
    }
    scaled.is_shortest = scaled.sides[0] < 384;
    if (scaled.is_shortest) {
      crop = Edges{scaled.sides};
      enlarge(by_crop_pct);
    }
  } else if (family == "PoolFormer" && config.values().contains("crop_pct")) {
    scaled.is_shortest = scaled.sides[0] == scaled.sides[1];
    enlarge(by_crop_pct);
  } else if (family == "Levit" && scaled.is_shortest) {
    enlarge([](int side) { return 256.0 / 224 * side; });
  }
}

void frame_as_processor(const std::string& family, const Config& config, Recipe& recipe) {
  if (!config.is_on("do_resize")) {
    config.refuse("do_resize");
  }
  Edges scaled = family == "CLIP" && config.is_on("use_square_size")
                     ? Edges{{224, 224}}
                     : edges_in(config, "size", config.is_on("default_to_square"));
  std::optional<Edges> crop;
  if (config.is_on("do_center_crop")) {
    crop = edges_in(config, "crop_size", true);
  }
  apply_rule_of(family, config, scaled, crop);
  if (crop && crop->is_shortest) {
    config.refuse("crop_size");
  }
  if (!crop && scaled.is_shortest) {
    refuse_step("a shortest_edge without do_center_crop, which gives each image another size");
  }
  recipe.width = crop.value_or(scaled).sides[0];
  recipe.height = crop.value_or(scaled).sides[1];
  if (crop) {
    recipe.fit = Fit::crop;
    recipe.crop_mode = scaled.is_shortest ? CropMode::center : CropMode::squash;
    recipe.resize_to = scaled.sides;
  }
}

Recipe processor_recipe(const Json& given) {
  const std::string family = family_of(given);
  Json defaults = {{"do_resize", true},
                   {"size", 224},
                   {"default_to_square", true},
                   {"resample", 2},
                   {"crop_size", 224},
                   {"do_rescale", true},
                   {"rescale_factor", 1.0 / 255},
                   {"do_normalize", true},
                   {"image_mean", 0.5},
                   {"image_std", 0.5}};
  defaults.update(processor_classes().at(family));
  const Config config(defaults, given);
  // The last changes only the labels.
  constexpr std::array<std::string_view, 6> known = {"do_resize",      "do_center_crop",
                                                     "do_rescale",     "do_normalize",
                                                     "do_convert_rgb", "do_reduce_labels"};
  for (const auto& [key, value] : config.values().items()) {
    if (key.starts_with("do_") && value != false && std::ranges::count(known, key) == 0) {
      config.refuse(key);
    }
  }
  Recipe recipe = recipe_of(Preset::transformers);
  frame_as_processor(family, config, recipe);
  recipe.filter = config.read("resample", [](const Json& code) {
    return pillow_filters.at(whole_from_json<size_t>(code));
  });
  recipe.alpha = config.is_on("do_convert_rgb") ? Alpha::white : Alpha::drop;
  recipe.scale = config.is_on("do_rescale") ? config.real("rescale_factor") : 1;
  recipe.mean = config.is_on("do_normalize") ? config.per_channel("image_mean") : all_channels(0);
  recipe.std = config.is_on("do_normalize") ? config.per_channel("image_std") : all_channels(1);
  return recipe;
}

Recipe unchecked_recipe(const Json& config) {
  if (config.contains("exif")) {
    return recipe_from_json(config);
  }
  if (config.contains("pretrained_cfg") && config["pretrained_cfg"].is_object()) {
    return timm_recipe(config["pretrained_cfg"]);
  }
  if (config.contains("image_processor") && config["image_processor"].is_object()) {
    return processor_recipe(config["image_processor"]);
  }
  if (config.contains("image_processor_type") || config.contains("feature_extractor_type")) {
    return processor_recipe(config);
  }
  if (config.contains("input_size") && (config.contains("mean") || config.contains("crop_pct") ||
                                        config.contains("interpolation"))) {
    return timm_recipe(config);
  }
  throw Error(ErrorCode::bad_data,
              config.contains("image_mean") || config.contains("do_resize")
                  ? "names no processor class, which decides the missing steps; add its "
                    "image_processor_type, such as \"ViTImageProcessor\""
                  : "holds no preprocessing; give timm's config.json, Hugging Face's "
                    "preprocessor_config.json, or a prepared dataset");
}

}  // namespace

Recipe recipe_from_config(const Json& config) {
  try {
    const Recipe recipe = unchecked_recipe(config);
    check_recipe(recipe);
    return recipe;
  } catch (const Json::exception&) {
    throw Error(ErrorCode::bad_data, "damaged config");
  } catch (const Error& error) {
    throw Error(ErrorCode::bad_data, error.what());
  }
}

}  // namespace calotype
