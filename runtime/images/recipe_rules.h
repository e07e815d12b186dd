#pragma once

#include "calotype/dataset/recipe.h"

// Which recipes can be made.
namespace calotype {

/// Throws ErrorCode::invalid_argument for options that are out of range or do not go together.
void check_recipe(const Recipe& recipe);

/// Throws if the mean and the deviation are for another range than the pixels', unless the scale
/// was chosen.
void check_scale(const Recipe& recipe, const Chosen& chosen);

}  // namespace calotype
