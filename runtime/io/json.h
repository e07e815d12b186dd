#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

// File names need not be UTF-8. In JSON text a byte that is not becomes \udcXX, which Python turns
// back into the name. nlohmann/json refuses that escape, so inside a Json value such a byte is a
// NUL, which no name contains, and two hexadecimal digits.
namespace calotype {

using Json = nlohmann::ordered_json;

Json name_to_json(std::string_view name);
std::string name_from_json(const Json& value);

/// An array of strings or paths.
template <typename Names>
Json names_to_json(const Names& names) {
  Json array = Json::array();
  for (const auto& name : names) {
    const std::string& bytes = name;
    array.push_back(name_to_json(bytes));
  }
  return array;
}

/// One line, unless `indent` is given.
std::string dump_json(const Json& value, int indent = -1);
/// Leaves out the top-level member `omit`, which may be large. Throws Json::exception.
Json parse_json(std::string_view text, std::string_view omit = {});

}  // namespace calotype
