#pragma once

#include <span>
#include <string>

#include "calotype/sources/options.h"
#include "runtime/sources/listing.h"

// Takes the cells of a table's columns for a listing's images. Python makes targets of them.
namespace calotype {

/// Leaves an entry for each line that names it, and fills in the listing's columns. Errors leave
/// the table's name to the caller.
void add_table_columns(Listing& listing, std::string_view text, const SourceOptions& options,
                       std::span<const std::string> columns);

}  // namespace calotype
