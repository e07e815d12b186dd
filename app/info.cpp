#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "app/commands.h"
#include "app/wording.h"
#include "runtime/base/text.h"
#include "runtime/store/inspect/contact_sheet.h"
#include "runtime/store/inspect/describe.h"
#include "runtime/store/options/recipe_json.h"

// `calotype info`: describes an image, a folder or an array.
namespace calotype::app {
namespace {

using Items = std::vector<std::string>;

std::string text_of(const Json& value) {
  return printable(value.is_string() ? name_from_json(value) : dump_json(value));
}

/// A labelled list, cut short if it is long. Prints nothing for an empty one.
void print_row(std::string_view label, Items items, size_t most_shown = 6) {
  if (items.size() > most_shown + 1) {
    const size_t hidden = items.size() - most_shown;
    items.resize(most_shown);
    items.push_back(fmt::format("and {} more", hidden));
  }
  constexpr size_t room = 68;
  std::string line;
  for (size_t k = 0; k < items.size(); ++k) {
    line += items[k];
    const bool is_last = k + 1 == items.size();
    if (is_last || line.size() + 2 + items[k + 1].size() > room) {
      fmt::print("  {:<9}{}{}\n", std::exchange(label, ""), std::exchange(line, ""),
                 is_last ? "" : ",");
    } else {
      line += ", ";
    }
  }
}

Items texts_of(const Json& array) {
  Items items;
  for (const Json& item : array) {
    items.push_back(text_of(item));
  }
  return items;
}

Items pairs_of(const Json& object, std::string_view pattern) {
  Items items;
  for (const auto& [key, value] : object.items()) {
    items.push_back(fmt::format(fmt::runtime(pattern), printable(key), text_of(value)));
  }
  return items;
}

std::string size_of(const Json& object) {
  return text_of(object.at("width")) + "x" + text_of(object.at("height"));
}

void print_image(const Json& image) {
  fmt::print("{} {}, {}-bit {}", text_of(image.at("format")), size_of(image),
             text_of(image.at("bit_depth")), text_of(image.at("color")));
  if (image.at("progressive")) {
    fmt::print(", {}", image.at("format") == "PNG" ? "interlaced" : "progressive");
  }
  if (image.at("orientation") != 1) {
    fmt::print(", EXIF orientation {}", text_of(image.at("orientation")));
  }
  fmt::print(", {}\n", readable_bytes(image.at("bytes")));
}

void print_classes(const Json& description, size_t most_shown) {
  Items classes = texts_of(description.at("classes"));
  for (size_t i = 0; i < classes.size(); ++i) {
    classes[i] += fmt::format(" ({})", text_of(description.at("class_counts").at(i)));
  }
  print_row("classes", classes, most_shown);
}

/// The basic options, and of the others those that are not the default.
void print_recipe(Json recipe) {
  const Json usual = recipe_to_json({.color = recipe_from_json(recipe).color});
  for (const char* key : {"fit", "crop_pct", "pad_value", "dtype", "layout", "scale", "mean", "std",
                          "fast_decode", "preset"}) {
    if (recipe[key] == usual[key]) {
      recipe.erase(key);
    }
  }
  print_row("recipe", pairs_of(recipe, "{} {}"), recipe.size());
}

void print_array(const Json& array) {
  fmt::print("{} {} ({}){}, {}\n", text_of(array.at("dtype")), text_of(array.at("kind")),
             fmt::join(texts_of(array.at("shape")), ", "),
             array.at("order") == "F" ? ", Fortran order" : "", readable_bytes(array.at("bytes")));
  if (array.at("kind") == "dataset") {
    print_recipe(array.at("recipe"));
    print_row("sources", texts_of(array.at("sources")));
    if (array.contains("shard")) {
      print_row("shard", {fmt::format("{}", fmt::join(texts_of(array.at("shard")), "/"))});
    }
    print_classes(array, 30);
    for (const char* key : {"mean", "std"}) {
      Items values;
      for (const double value : array.at(key)) {
        values.push_back(fmt::format("{:.5g}", value));
      }
      print_row(key, values);
    }
    if (!array.at("skipped").empty()) {
      print_row("skipped", {counted(array.at("skipped").size(), "image")});
    }
  }
}

void print_folder(const Json& folder) {
  fmt::print("{}, {}\n", counted(folder.at("images"), "image"), readable_bytes(folder.at("bytes")));
  print_row("formats", pairs_of(folder.at("formats"), "{} ({})"));
  print_row("colours", pairs_of(folder.at("colors"), "{} ({})"), folder.at("colors").size());
  Items sizes;
  for (const Json& size : folder.at("sizes")) {
    sizes.push_back(fmt::format("{} ({})", size_of(size), text_of(size.at("count"))));
  }
  print_row("sizes", sizes, 3);
  print_classes(folder, 6);
  if (folder.at("rotated") != 0) {
    print_row("rotated", {counted(folder.at("rotated"), "image") + " with an EXIF orientation"});
  }
  if (folder.at("ignored") != 0) {
    print_row("ignored", {counted(folder.at("ignored"), "file") + ": hidden, or not an image"});
  }
  for (const Json& file : folder.at("skipped")) {
    print_row("skipped",
              {text_of(file.at("path")) + ": " + reason_with_flags(text_of(file.at("reason")))});
  }
}

void print_text(const Json& description) {
  fmt::print("{}: ", text_of(description.at("path")));
  if (description.at("kind") == "image") {
    print_image(description);
  } else if (description.at("kind") == "folder") {
    print_folder(description);
  } else {
    print_array(description);
  }
}

}  // namespace

Exit run(const InfoCommand& command) {
  Json descriptions = Json::array();
  bool failed = false;
  bool skipped = false;
  for (const std::filesystem::path& path : command.paths) {
    try {
      const Json description =
          calotype::describe(path, command.choices.applied_to({}).prep.sources);
      skipped |= description.at("kind") == "folder" && !description.at("skipped").empty();
      if (description.value("index_was_edited", false)) {
        complain(printable(path.native()) + ": its index is damaged or was edited");
      }
      command.json ? descriptions.push_back(description) : print_text(description);
      if (!command.sheet.empty()) {
        write_contact_sheet(path, command.sheet);
      }
    } catch (const Error& error) {
      complain(message_of(error));
      failed = true;
    }
  }
  if (command.json) {
    fmt::print("{}\n", dump_json(descriptions, 2));
  }
  if (failed) {
    return Exit::failed;
  }
  return skipped ? Exit::done_with_skips : Exit::done;
}

}  // namespace calotype::app
