#include "runtime/sources/labels/json_lines.h"

#include <fmt/core.h>

#include "calotype/core/error.h"
#include "runtime/io/json.h"
#include "runtime/io/user_text.h"

namespace calotype {
namespace {

/// Python writes a missing number as NaN, which JSON lacks.
std::string with_null_for_nan(std::string_view line) {
  std::string mended;
  bool is_quoted = false;
  while (!line.empty()) {
    const bool is_nan = !is_quoted && line.starts_with("NaN");
    const std::string_view token = line.substr(0, is_nan ? 3 : 1 + (line[0] == '\\' ? 1 : 0));
    is_quoted ^= token == "\"";
    mended += is_nan ? "null" : token;
    line.remove_prefix(token.size());
  }
  return mended;
}

}  // namespace

bool is_json_lines(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t brace = text.find_first_not_of(blanks);
  const size_t quote = text.find_first_not_of(blanks, brace + 1);
  return quote != std::string_view::npos && text[brace] == '{' && text[quote] == '"';
}

void JsonRowParser::add_line(std::string_view text, size_t line) {
  Json object;
  try {
    object = text.find("NaN") == std::string_view::npos ? parse_json(text)
                                                        : parse_json(with_null_for_nan(text));
  } catch (const Json::exception&) {
    object = nullptr;
  }
  if (!object.is_object()) {
    throw Error(ErrorCode::bad_data,
                fmt::format("line {} is not one JSON object, as each of JSON Lines must be", line));
  }
  cells_.assign(keys_.size(), "");
  for (const auto& [key, value] : object.items()) {
    const auto [column, is_new] = columns_.try_emplace(key, keys_.size());
    if (is_new) {
      keys_.push_back(key);
      cells_.emplace_back();
    }
    if (!value.is_null()) {
      cells_[column->second] =
          value.is_string() ? std::string(trimmed(name_from_json(value))) : dump_json(value);
    }
  }
}

}  // namespace calotype
