#pragma once

#include <memory>
#include <string>

#include "calotype/dataset/recipe.h"
#include "runtime/base/function_ref.h"
#include "runtime/sources/listing.h"

// Looks at a few files of a source, to refuse a default that would spoil all its pictures. One odd
// file decides nothing.
namespace calotype {

struct SurveyQuestions {
  /// Would 8 bits leave 16-bit pictures nearly black?
  bool depth = false;
  /// Would dropping the alpha leave nothing?
  bool alpha = false;
  /// Would laying them over white leave nothing?
  bool white = false;
  /// Are the files palette masks?
  bool masks = false;
  /// Has any file colour?
  bool color = false;
};

/// Returns the answer to the last question, and throws if that to another is yes.
/// Files that cannot be read do not count.
bool survey(const Catalog& catalog, SurveyQuestions questions);

/// The same, for a listing that may have compressed tars.
bool survey(const Listing& listing, SurveyQuestions questions);

Error dim_samples(std::string_view file);
Error palette_masks(std::string_view file);

}  // namespace calotype
