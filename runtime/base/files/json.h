#pragma once

#include <nlohmann/json.hpp>

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/base/files/byte_source.h"

// File names need not be UTF-8. In JSON text a byte that is not becomes \udcXX, which Python turns
// back into the name. nlohmann/json refuses that escape, so inside a Json value such a byte is a
// NUL, which no name contains, and two hexadecimal digits.
namespace calotype {

using Json = nlohmann::ordered_json;

Json name_to_json(std::string_view name);
std::string name_from_json(const Json& value);

/// Unlike get(), it throws Json::exception for a fraction and for a number out of range.
template <std::integral Whole>
Whole whole_from_json(const Json& value) {
  const bool fits = value.is_number_unsigned()
                        ? std::in_range<Whole>(value.get<uint64_t>())
                        : value.is_number_integer() && std::in_range<Whole>(value.get<int64_t>());
  return (fits ? value : Json()).get<Whole>();
}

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

/// Sees each object within a top-level member. One that it returns true for is left out of the
/// result, so that a long list is never in memory as JSON.
using JsonItemSink = std::function<bool(const std::string& member, const Json& item)>;

/// Throws Json::exception.
Json parse_json(std::string_view text, const JsonItemSink& take_item = {});
Json parse_json(ByteSource& source, const JsonItemSink& take_item = {});

}  // namespace calotype
