#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "app/commands.h"
#include "app/wording.h"
#include "calotype/core/text.h"
#include "calotype/dataset/survey.h"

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
  if (!items.empty()) {
    fmt::print("  {:<9}{}\n", label, fmt::join(items, ", "));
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

void print_array(const Json& array) {
  fmt::print("{} {} ({}){}, {}\n", text_of(array.at("dtype")), text_of(array.at("kind")),
             fmt::join(texts_of(array.at("shape")), ", "),
             array.at("order") == "F" ? ", Fortran order" : "", readable_bytes(array.at("bytes")));
  if (array.at("kind") == "dataset") {
    print_row("recipe", pairs_of(array.at("recipe"), "{} {}"), array.at("recipe").size());
    print_row("sources", texts_of(array.at("sources")));
    print_row("classes", texts_of(array.at("classes")));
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
  Items classes = texts_of(folder.at("classes"));
  for (size_t i = 0; i < classes.size(); ++i) {
    classes[i] += fmt::format(" ({})", text_of(folder.at("class_counts").at(i)));
  }
  print_row("classes", classes);
  if (folder.at("rotated") != 0) {
    print_row("rotated", {counted(folder.at("rotated"), "image") + " with an EXIF orientation"});
  }
  if (folder.at("ignored") != 0) {
    print_row("ignored", {counted(folder.at("ignored"), "file") + ": hidden, or not an image"});
  }
  for (const Json& file : folder.at("skipped")) {
    print_row("skipped", {text_of(file.at("path")) + ": " + text_of(file.at("reason"))});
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
      const Json description = survey(path);
      skipped |= description.at("kind") == "folder" && !description.at("skipped").empty();
      command.json ? descriptions.push_back(description) : print_text(description);
    } catch (const Error& error) {
      complain(error.what());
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
