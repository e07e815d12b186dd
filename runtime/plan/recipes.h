#pragma once

#include <memory>

#include "calotype/dataset/recipe.h"
#include "runtime/plan/plan.h"

// Which recipes can be made, and their plans.
namespace calotype {

/// Throws ErrorCode::invalid_argument for options that are out of range or do not go together.
void check_recipe(const Recipe& recipe);

/// Throws if the mean and the deviation are for another range than the pixels', unless the scale
/// was chosen.
void check_scale(const Recipe& recipe, const Chosen& chosen);

Normaliser normaliser_of(const Recipe& recipe);

/// The recipe's type, layout and order of colours.
std::shared_ptr<const OutputFormat> output_format_of(const Recipe& recipe);

/// Adds the resize and the padding that bring a picture to the recipe's size. Throws
/// ErrorCode::too_large for one that is too thin to cover it. docs/reference/pixels.md has each
/// library's rule.
void frame(Plan& plan, const Recipe& recipe, uint16_t mask_label = 0);

}  // namespace calotype
