#include "runtime/sources/labels/json_lines.h"

#include <fmt/core.h>

#include "calotype/core/error.h"
#include "runtime/base/files/json.h"
#include "runtime/base/files/user_text.h"

namespace calotype {
namespace {

/// Python writes a missing number as NaN, which JSON lacks.
std::string with_null_for_nan(std::string_view line) {
  std::string mended;
  bool is_quoted = false;
  while (!line.empty()) {
    const bool is_nan = !is_quoted && line.starts_with("NaN");
    const size_t plain_size = line[0] == '\\' ? 2 : 1;
    const std::string_view token = line.substr(0, is_nan ? 3 : plain_size);
    is_quoted = is_quoted != (token == "\"");
    mended += is_nan ? "null" : token;
    line.remove_prefix(token.size());
  }
  return mended;
}

}  // namespace

bool is_json_lines(std::string_view text) {
  // A JSON list counts, and so does a title above, so that the error says what is wrong with them.
  const size_t brace = text.substr(0, 200).find('{');
  if (brace == std::string_view::npos) {
    return false;
  }
  const size_t before = text.substr(0, brace).find_last_not_of(" \t[");
  const size_t after = text.find_first_not_of(" \t\r\n", brace + 1);
  return (before == std::string_view::npos || text[before] == '\n') &&
         after != std::string_view::npos && text[after] == '"';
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
