#pragma once

#include "runtime/sources/labels/classes.h"

// Finds the class folders among a listing's paths, whether those are on a disk, in an archive or in
// a list.
namespace calotype {

/// Sets each source's wrapper, and labels each entry by the folder below that, unless its source
/// has labels of its own. A folder that `is_known` as a class is never a wrapper.
LabelSet label_by_folders(Listing& listing, FunctionRef<bool(std::string_view)> is_known);

/// Throws a ClassDoubt for a dataset's root, whose folders are splits or kinds of file.
void doubt_folders(const Listing& listing, FunctionRef<bool(std::string_view)> is_known);

}  // namespace calotype
