#include "runtime/store/options/option_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "calotype/core/thread_pool.h"
#include "runtime/base/text.h"
#include "runtime/plan/option_values.h"
#include "runtime/sources/labels/table_rows.h"

namespace calotype {
namespace {

using Text = std::string_view;
using Type = OptionType;

template <auto field>
using FieldType = std::remove_reference_t<decltype(Recipe().*field)>;

template <auto field>
constexpr StoredOption stored_plainly(Text key) {
  return {key, [](const Recipe& recipe) { return Json(recipe.*field); },
          [](Recipe& recipe, const Json& value) {
            if constexpr (std::same_as<FieldType<field>, int>) {
              recipe.*field = whole_from_json<int>(value);
            } else {
              recipe.*field = value.get<FieldType<field>>();
            }
          }};
}

template <auto field, const auto* names>
constexpr StoredOption stored_by_name(Text key) {
  return {
      key, [](const Recipe& recipe) { return Json(names->at(static_cast<size_t>(recipe.*field))); },
      [](Recipe& recipe, const Json& value) {
        recipe.*field =
            static_cast<FieldType<field>>(position_of(value.get<std::string>(), *names, "name"));
      }};
}

/// Gray stores one value. The colour is read first.
template <auto field>
constexpr StoredOption stored_per_channel(Text key) {
  return {key,
          [](const Recipe& recipe) {
            const PerChannel& values = recipe.*field;
            return Json(std::vector(values.begin(), values.begin() + recipe.channels()));
          },
          [](Recipe& recipe, const Json& values) {
            for (int c = 0; c < 3; ++c) {
              (recipe.*field)[c] = values.at(c % recipe.channels());
            }
          }};
}

constexpr StoredOption stored_size = {
    "size", [](const Recipe& recipe) { return Json{recipe.width, recipe.height}; },
    [](Recipe& recipe, const Json& sides) {
      recipe.width = whole_from_json<int>(sides.at(0));
      recipe.height = whole_from_json<int>(sides.at(1));
    }};

constexpr StoredOption unless_default(StoredOption stored) {
  stored.is_optional = true;
  return stored;
}

template <size_t count>
std::array<int, count> wholes_from_json(const Json& values) {
  std::array<int, count> wholes{};
  for (size_t k = 0; k < count; ++k) {
    wholes[k] = whole_from_json<int>(values.at(k));
  }
  return wholes;
}

constexpr StoredOption stored_resize_to = {
    "resize_to", [](const Recipe& recipe) { return Json(recipe.resize_to); },
    [](Recipe& recipe, const Json& sides) { recipe.resize_to = wholes_from_json<2>(sides); }};

constexpr StoredOption stored_pad_color = {
    "pad_color",
    [](const Recipe& recipe) { return recipe.pad_color ? Json(*recipe.pad_color) : Json(); },
    [](Recipe& recipe, const Json& bytes) { recipe.pad_color = wholes_from_json<3>(bytes); }};

constexpr StoredOption stored_dtype = {
    "dtype", [](const Recipe& recipe) { return Json(name(recipe.dtype)); },
    [](Recipe& recipe, const Json& value) {
      recipe.dtype = parse_dtype(value.get<std::string>());
    }};

template <typename Choice>
Choice parse_choice(Text text, std::span<const Text> names, Text noun) {
  return static_cast<Choice>(position_of(text, names, noun));
}

PerChannel parse_per_channel(Text text) {
  const std::vector<Text> parts = split(text, ',');
  if (parts.size() != 1 && parts.size() != 3) {
    refuse_value("one number, or three with commas between", text);
  }
  return {parse_real(parts[0]), parse_real(parts[1 % parts.size()]), parse_real(parts.back())};
}

DType parse_row_dtype(Text text) {
  for (const DType dtype : {DType::u8, DType::u16, DType::f32, DType::f16}) {
    if (text == name(dtype) || text == long_name(dtype)) {
      return dtype;
    }
  }
  refuse_value("u8, f32 or f16", text);
}

void set_depth(Settings& to, Text text) {
  if (text != "8" && text != "16") {
    refuse_value("8 or 16", text);
  }
  Recipe& recipe = to.prep.recipe;
  recipe.depth = text == "8" ? 8 : 16;
  to.prep.chosen.depth = true;
  if (!is_float(recipe.dtype)) {
    recipe.dtype = recipe.depth == 8 ? DType::u8 : DType::u16;
  }
}

void set_pad_color(Settings& to, Text text) {
  const PerChannel values = parse_per_channel(text);
  if (!std::ranges::all_of(values, [](double value) {
        return value >= 0 && value <= 255 && value == std::floor(value);
      })) {
    refuse_value("whole numbers from 0 to 255", text);
  }
  std::ranges::transform(values, to.prep.recipe.pad_color.emplace().begin(),
                         [](double value) { return static_cast<int>(value); });
}

/// The preset goes first, and the filter after the colour, whose `index` brings a filter along. A
/// scale is chosen only if it comes after the mean and the deviation.
int turn_of(const Option& option) {
  if (option.name == "preset") {
    return 0;
  }
  return option.name == "filter" || option.name == "scale" ? 2 : 1;
}

/// One line of CSV, so that a name in quotes may hold a comma. Python sends a list in JSON.
std::vector<std::string> parse_names(Text text) {
  std::vector<std::string> names;
  if (text.starts_with("[\"") && text.ends_with("\"]")) {
    std::ranges::transform(parse_json(text), std::back_inserter(names), name_from_json);
    return names;
  }
  for_each_table_row(text, ',', [&](Cells cells, size_t /*line*/) {
    names.insert(names.end(), cells.begin(), cells.end());
    return true;
  });
  if (std::ranges::count(names, "") > 0) {
    refuse_value("names with commas between", text);
  }
  return names;
}

Preset parse_preset(Text text) {
  return text == preset_names[0]
             ? Preset::none
             : static_cast<Preset>(1 +
                                   position_of(text, std::span(preset_names).subspan(1), "preset"));
}

constexpr bool prep_only = false;

/// The recipe's options stand in the order of an index's keys. They also apply in this order, after
/// the preset: the colour and the type adapt the scale, mean and deviation, which may then be set.
constexpr auto all_options = std::to_array<Option>({
    {"size", Type::size, "WxH", "Output size; one number means a square", "512x512",
     [](Settings& to, Text text) {
       const Size size = parse_sides(text);
       to.prep.recipe.width = static_cast<int>(size.width);
       to.prep.recipe.height = static_cast<int>(size.height);
     },
     stored_size},
    {"filter", Type::name, "NAME",
     "OpenCV's linear, nearest, cubic, area, lanczos4;\n"
     "Pillow's pil-nearest, pil-box, pil-bilinear,\n"
     "pil-hamming, pil-bicubic, pil-lanczos",
     "linear", [](Settings& to, Text text) { to.prep.recipe.filter = parse_filter(text); },
     stored_by_name<&Recipe::filter, &filter_names>("filter")},
    {"luma", Type::name, "NAME",
     "How colour becomes gray: bt601, opencv (as\nimread), pillow (as convert(\"L\"))", "bt601",
     [](Settings& to, Text text) {
       to.prep.recipe.luma = parse_choice<Luma>(text, luma_names, "rule");
     },
     stored_by_name<&Recipe::luma, &luma_names>("luma")},
    {"no_exif", Type::flag, "", "Ignore the EXIF orientation", "",
     [](Settings& to, Text /*text*/) { to.prep.recipe.apply_exif = false; },
     stored_plainly<&Recipe::apply_exif>("exif")},
    {"color", Type::name, "NAME", "gray, rgb or bgr; index keeps a mask's labels", "gray",
     [](Settings& to, Text text) {
       to.prep.recipe = adapt(to.prep.recipe, parse_choice<Color>(text, color_names, "colour"), {});
       to.prep.chosen.color = true;
       to.prep.chosen.is_color_inherited = false;
     },
     stored_by_name<&Recipe::color, &color_names>("color")},
    {"fit", Type::name, "NAME",
     "stretch ignores the proportions; crop cuts off\nthe edges; pad fills the gaps", "stretch",
     [](Settings& to, Text text) {
       to.prep.recipe.fit = parse_choice<Fit>(text, fit_names, "fit");
     },
     stored_by_name<&Recipe::fit, &fit_names>("fit")},
    {"crop_pct", Type::reals, "X",
     "For <fit> crop: the share of the scaled side to\nkeep [1; 0.875 for torchvision and timm]",
     "",
     [](Settings& to, Text text) {
       to.prep.recipe.crop_pct = parse_real(text);
       to.prep.recipe.resize_to = {};
     },
     stored_plainly<&Recipe::crop_pct>("crop_pct")},
    {"resize_to", Type::size, "WxH", "For <fit> crop: scale to this size first", "",
     [](Settings& to, Text text) {
       const Size size = parse_sides(text);
       to.prep.recipe.resize_to = {static_cast<int>(size.width), static_cast<int>(size.height)};
     },
     unless_default(stored_resize_to)},
    {"crop_mode", Type::name, "NAME", "For <fit> crop: center, squash or border, as\nin timm",
     "center",
     [](Settings& to, Text text) {
       to.prep.recipe.crop_mode = parse_choice<CropMode>(text, crop_mode_names, "mode");
     },
     unless_default(stored_by_name<&Recipe::crop_mode, &crop_mode_names>("crop_mode"))},
    {"pad_value", Type::whole, "N", "For <fit> pad: the fill, from 0 to 255", "0",
     [](Settings& to, Text text) {
       to.prep.recipe.pad_value = static_cast<int>(parse_whole(text, 0, 255));
       to.prep.recipe.pad_color.reset();
     },
     stored_plainly<&Recipe::pad_value>("pad_value")},
    {"pad_color", Type::reals, "R,G,B", "A fill for each channel, in place of <pad_value>", "",
     set_pad_color, unless_default(stored_pad_color)},
    {"alpha", Type::name, "NAME",
     "white or black lays the image over that; drop ignores\ntransparency, as presets do", "white",
     [](Settings& to, Text text) {
       to.prep.recipe.alpha = parse_choice<Alpha>(text, alpha_names, "rule");
       to.prep.chosen.alpha = true;
     },
     unless_default(stored_by_name<&Recipe::alpha, &alpha_names>("alpha"))},
    {"depth", Type::whole, "BITS", "8, or 16 to keep 16-bit samples as u16", "8", set_depth,
     unless_default(stored_plainly<&Recipe::depth>("depth"))},
    {"dtype", Type::dtype, "NAME", "u8, f32 or f16", "u8",
     [](Settings& to, Text text) {
       to.prep.recipe = adapt(to.prep.recipe, {}, parse_row_dtype(text));
     },
     stored_dtype},
    {"layout", Type::name, "NAME", "hwc (channels last) or chw (first)", "hwc",
     [](Settings& to, Text text) {
       to.prep.recipe.layout = parse_choice<Layout>(text, layout_names, "layout");
     },
     stored_by_name<&Recipe::layout, &layout_names>("layout")},
    {"scale", Type::reals, "X",
     "Each float is (pixel * scale - mean) / std. A\nfraction such as 1/255 works too", "1",
     [](Settings& to, Text text) {
       to.prep.recipe.scale = parse_real(text);
       to.prep.chosen.scale = true;
     },
     stored_plainly<&Recipe::scale>("scale")},
    {"mean", Type::reals, "X[,Y,Z]", "One number, or one for each output channel", "0",
     [](Settings& to, Text text) {
       to.prep.recipe.mean = parse_per_channel(text);
       to.prep.chosen.scale = false;
     },
     stored_per_channel<&Recipe::mean>("mean")},
    {"std", Type::reals, "X[,Y,Z]", "One number, or one for each output channel", "1",
     [](Settings& to, Text text) {
       to.prep.recipe.std = parse_per_channel(text);
       to.prep.chosen.scale = false;
     },
     stored_per_channel<&Recipe::std>("std")},
    {"fast_decode", Type::flag, "", "Shrink large JPEGs while decoding; changes\npixels slightly",
     "", [](Settings& to, Text /*text*/) { to.prep.recipe.fast_decode = true; },
     stored_plainly<&Recipe::fast_decode>("fast_decode")},
    {"preset", Type::name, "NAME",
     "Start from a model family's preprocessing:\ntorchvision, blob, yolo, timm or transformers",
     "", [](Settings& to, Text text) { to.prep.recipe = recipe_of(parse_preset(text)); },
     stored_by_name<&Recipe::preset, &preset_names>("preset")},

    {"max_pixels", Type::whole, "N", "Skip images with more pixels than this", "250000000",
     [](Settings& to, Text text) { to.prep.max_pixels = parse_whole(text, 1); }},
    {"decoder", Type::name, "NAME",
     "fast uses Calotype's own decoders; library uses\nonly libjpeg and libpng", "fast",
     [](Settings& to, Text text) { to.prep.decoder = parse_decoder(text); }},
    {"schedule", Type::name, "NAME",
     "auto, scalar, simd, parallel, cuda or opencl;\nsimd.avx2 pins an instruction set", "auto",
     [](Settings& to, Text text) { to.prep.schedule = parse_schedule(text); }},
    {"threads", Type::whole, "N", "Threads to use [all CPUs]", "",
     [](Settings& to,
        Text text) { to.threads = static_cast<int>(parse_whole(text, 0, max_threads)); }},

    {"labels",
     Type::path,
     "FILE",
     "A table of image names and their labels, such as\na CSV file",
     "",
     [](Settings& to, Text text) {
       if (text.empty() || text.starts_with("--")) {
         refuse_value("a file's name", text);
       }
       to.prep.sources.labels = text;
     },
     {},
     prep_only},
    {"name_column",
     Type::column,
     "COL",
     "The table's column of image names: a heading, or\na position from 1",
     "",
     [](Settings& to, Text text) { to.prep.sources.name_column = text; },
     {},
     prep_only},
    {"label_column",
     Type::column,
     "COL",
     "The table's column of labels: a heading, or a\nposition from 1",
     "",
     [](Settings& to, Text text) { to.prep.sources.label_column = text; },
     {},
     prep_only},
    {"class_order",
     Type::name,
     "NAME",
     "name sorts the class folders as text; number\ngives folder 10 the label 10",
     "",
     [](Settings& to, Text text) {
       constexpr std::array<Text, 2> names = {"name", "number"};
       to.prep.sources.class_order = parse_choice<ClassOrder>(text, names, "order");
     },
     {},
     prep_only},
    {"classes",
     Type::names,
     "A,B,...",
     "All the classes, in the order of their numbers;\nan empty list gives no labels",
     "",
     [](Settings& to, Text text) { to.prep.sources.classes = parse_names(text); },
     {},
     prep_only},
    {"encoding",
     Type::name,
     "NAME",
     "The code page of a table, a list or a zip's names\nthat are not Unicode, such as cp1252",
     "",
     [](Settings& to, Text text) { to.prep.sources.encoding = text; },
     {},
     prep_only},
    {"overwrite",
     Type::flag,
     "",
     "Replace an output that holds something else, and\nnumber the classes afresh",
     "",
     [](Settings& to, Text /*text*/) { to.prep.overwrite = true; },
     {},
     prep_only},
    {"shard",
     Type::shard,
     "K/N",
     "Prepare only part K of N, counting from 0",
     "",
     [](Settings& to, Text text) { to.prep.shard = parse_shard(text); },
     {},
     prep_only},
    {"format",
     Type::name,
     "NAME",
     "For an output folder: png or jpeg",
     "png",
     [](Settings& to, Text text) { to.prep.format = parse_output_format(text); },
     {},
     prep_only},
    {"quality",
     Type::whole,
     "N",
     "For <format> jpeg: 1 to 100",
     "95",
     [](Settings& to, Text text) { to.prep.quality = static_cast<int>(parse_whole(text, 1, 100)); },
     {},
     prep_only},
    {"strict",
     Type::flag,
     "",
     "Fail at the first bad image",
     "",
     [](Settings& to, Text /*text*/) { to.prep.strict = true; },
     {},
     prep_only},
    {"dry_run",
     Type::flag,
     "",
     "Print the number of images and the output's\nsize; write nothing",
     "",
     [](Settings& to, Text /*text*/) { to.prep.dry_run = true; },
     {},
     prep_only},
});

}  // namespace

std::span<const Option> option_table() {
  return all_options;
}

const Option& option_named(std::string_view name) {
  const auto* found = std::ranges::find(all_options, name, &Option::name);
  if (found == all_options.end()) {
    detail::refuse(fmt::format("there is no option '{}'", printable(name)));
  }
  return *found;
}

std::string help_of(const Option& option, Spelling spelling) {
  const std::string help = spell_options(option.help, spelling);
  return option.usual.empty() ? help : fmt::format("{} [{}]", help, option.usual);
}

void OptionChoices::choose(const Option& option, std::string_view text) {
  Settings trial;
  option.set(trial, text);
  given_.emplace_back(&option, text);
}

Settings OptionChoices::applied_to(Settings settings) const {
  for (const int turn : {0, 1, 2}) {
    for (const Option& wanted : all_options) {
      for (const auto& [option, text] : given_) {
        if (option == &wanted && turn_of(wanted) == turn) {
          option->set(settings, text);
        }
      }
    }
  }
  return settings;
}

}  // namespace calotype
