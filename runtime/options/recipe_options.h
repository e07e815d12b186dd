#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calotype/dataset/recipe.h"

namespace calotype {

/// The recipe's options as they were given. They override a preset's or another dataset's, wherever
/// they stand on the command line.
class RecipeChoices {
 public:
  /// `flag` is one of recipe_options(). Throws ErrorCode::invalid_argument for a bad value.
  void choose(std::string_view flag, std::string_view text);
  [[nodiscard]] Recipe applied_to(const Recipe& base) const;

 private:
  std::vector<std::pair<std::string, std::string>> given_;
};

struct RecipeOption {
  std::string_view flag;
  /// Empty for one that takes no value.
  std::string_view value_name;
  std::string_view help;
  void (*set)(Recipe& recipe, std::string_view text);
};

std::span<const RecipeOption> recipe_options();

}  // namespace calotype
