#pragma once

#include <string>
#include <string_view>

// Whatever a user or a driver wrote stays text.
namespace calotype::reports {

/// For an element's content or a quoted attribute, in HTML and in SVG.
std::string as_markup(std::string_view text);

/// Quoted if need be. One that a spreadsheet would take for a formula gets an apostrophe first.
std::string as_csv_field(std::string_view text);

}  // namespace calotype::reports
