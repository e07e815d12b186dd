#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "calotype/dataset/prep.h"
#include "runtime/base/files/json.h"
#include "runtime/base/option_error.h"

// The one table of `prep`'s options. The command's flags, Python's keywords, both help texts and
// the recipe in an index are all made from it.
namespace calotype {

/// What the options set.
struct Settings {
  PrepOptions prep = {};
  /// 0 leaves the number to threads().
  int threads = 0;
};

/// What kind of value an option takes, so that a front end can turn its own values into text.
enum class OptionType { flag, name, whole, reals, size, shard, dtype, path, column, names };
inline constexpr std::array<std::string_view, 10> option_type_names = {
    "flag", "name", "whole", "reals", "size", "shard", "dtype", "path", "column", "names"};

/// How a recipe's option stands in an index.
struct StoredOption {
  /// Empty for an option that does not decide the pixels.
  std::string_view key = {};
  Json (*write)(const Recipe& recipe) = nullptr;
  void (*read)(Recipe& recipe, const Json& value) = nullptr;
  /// Left out while it has the first releases' default, so that the recipes of earlier releases
  /// stay as they are.
  bool is_optional = false;
};

struct Option {
  /// As in Python. The command's flag is made from it.
  std::string_view name;
  OptionType type;
  /// For the command's help, such as "WxH".
  std::string_view value_name;
  /// It marks other options as "<fit>".
  std::string_view help;
  /// The default, as it would be typed; empty if there is none to show.
  std::string_view usual;
  /// Throws ErrorCode::invalid_argument for a bad value. A flag ignores `text`.
  void (*set)(Settings& settings, std::string_view text);
  StoredOption stored = {};
  /// False for an option that only `prep` takes.
  bool applies_to_load = true;
};

std::span<const Option> option_table();
/// The options that fill SourceOptions. Whatever reads sources takes them.
inline constexpr std::array<std::string_view, 6> source_option_names = {
    "labels", "name_column", "label_column", "class_order", "classes", "encoding"};

/// Throws ErrorCode::invalid_argument if there is none.
const Option& option_named(std::string_view name);

/// The option's help, and its default in brackets.
std::string help_of(const Option& option, Spelling spelling);

/// The options as the user gave them. They override a preset's or another dataset's recipe, in
/// whatever order they were given.
class OptionChoices {
 public:
  /// Throws ErrorCode::invalid_argument for a bad value.
  void choose(const Option& option, std::string_view text);
  [[nodiscard]] Settings applied_to(Settings settings) const;

 private:
  std::vector<std::pair<const Option*, std::string>> given_;
};

}  // namespace calotype
