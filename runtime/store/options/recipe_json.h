#pragma once

#include <string>

#include "calotype/dataset/recipe.h"
#include "runtime/base/files/json.h"

// A recipe as an index stores it.
namespace calotype {

Json recipe_to_json(const Recipe& recipe);

/// Options that a release did not have yet get their defaults. Throws ErrorCode::bad_data.
Recipe recipe_from_json(const Json& stored);

/// Such as "size 8x8 is now 9x9"; empty if there is none.
std::string difference_between(const Recipe& before, const Recipe& now);

}  // namespace calotype
