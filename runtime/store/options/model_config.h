#pragma once

#include "calotype/dataset/recipe.h"
#include "runtime/base/files/json.h"

// The preprocessing that a model's own files describe. docs/reference/pixels.md has the rules.
namespace calotype {

/// Takes timm's config.json or its pretrained_cfg, Hugging Face's preprocessor_config.json or
/// processor_config.json, or a recipe as an index stores it. Throws ErrorCode::bad_data, with the
/// name of any class or step that Calotype does not reproduce.
Recipe recipe_from_config(const Json& config);

inline constexpr Chosen chosen_by_config = {.color = true, .alpha = true, .scale = true};

}  // namespace calotype
