#pragma once

#include "runtime/sources/labels/classes.h"

// Labels a listing from a table of names and labels. docs/reference/classes.md has the rules.
namespace calotype {

/// Keeps only the entries that the table lists. `text` is in UTF-8. Errors leave the table's name
/// to the caller.
LabelSet label_by_text(Listing& listing, std::string_view text, const SourceOptions& options);

}  // namespace calotype
