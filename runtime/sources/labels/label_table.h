#pragma once

#include "runtime/sources/labels/classes.h"

// Labels a listing from a table of names and labels. docs/reference/datasets.md has the rules.
namespace calotype {

/// Keeps only the entries that the options' table lists. Errors and warnings name the table.
LabelSet label_by_table(Listing& listing, const SourceOptions& options);

/// The same for the table's text in UTF-8. Errors leave its name to the caller.
LabelSet label_by_text(Listing& listing, std::string_view text, const SourceOptions& options);

}  // namespace calotype
