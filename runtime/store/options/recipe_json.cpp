#include "runtime/store/options/recipe_json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/base/text.h"
#include "runtime/plan/recipes.h"
#include "runtime/store/options/option_table.h"

namespace calotype {

namespace {

/// What an index means by leaving an option out.
const Recipe unstated = {.alpha = Alpha::drop};

Json options_of(const Recipe& recipe, bool with_every_default) {
  Json all = Json::object();
  for (const Option& option : option_table()) {
    const StoredOption& stored = option.stored;
    if (!stored.key.empty() && (with_every_default || !stored.is_optional ||
                                stored.write(recipe) != stored.write(unstated))) {
      all[std::string(stored.key)] = stored.write(recipe);
    }
  }
  return all;
}

}  // namespace

Json recipe_to_json(const Recipe& recipe) {
  return options_of(recipe, false);
}

Recipe recipe_from_json(const Json& stored) {
  Recipe recipe = unstated;
  // Every release has stored these two.
  if (!stored.contains("size") || !stored.contains("exif")) {
    throw Error(ErrorCode::bad_data, "damaged recipe");
  }
  try {
    const Json known = options_of(recipe, true);
    for (const auto& [key, value] : stored.items()) {
      if (!known.contains(key)) {
        detail::refuse(fmt::format("this release has no option '{}'", printable(key)));
      }
    }
    for (const Option& option : option_table()) {
      if (const std::string key(option.stored.key); stored.contains(key)) {
        option.stored.read(recipe, stored.at(key));
      }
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
  const Json old_options = options_of(before, true);
  const Json new_options = options_of(now, true);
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
