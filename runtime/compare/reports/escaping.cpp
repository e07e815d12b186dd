#include "runtime/compare/reports/escaping.h"

#include <array>
#include <utility>

#include "runtime/base/text.h"

namespace calotype::reports {
namespace {

void replace_each(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace

std::string as_markup(std::string_view text) {
  // The last two are valid UTF-8, but no XML file may hold them.
  constexpr auto escapes =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"&", "&amp;"},
                                                                    {"<", "&lt;"},
                                                                    {">", "&gt;"},
                                                                    {"\"", "&quot;"},
                                                                    {"'", "&#39;"},
                                                                    {"\xef\xbf\xbe", "\\ufffe"},
                                                                    {"\xef\xbf\xbf", "\\uffff"}});
  std::string markup = printable(text);
  for (const auto& [from, to] : escapes) {
    replace_each(markup, from, to);
  }
  return markup;
}

std::string as_csv_field(std::string_view text) {
  std::string field = printable(text);
  if (field.find_first_of("=+-@") == field.find_first_not_of(' ') && !field.empty()) {
    field.insert(field.begin(), '\'');
  }
  // Many spreadsheets split at semicolons.
  if (field.find_first_of(",;\"") == std::string::npos) {
    return field;
  }
  for (const std::string_view sign : {"=", "+", "-", "@"}) {
    replace_each(field, std::string(";").append(sign), std::string(";'").append(sign));
  }
  replace_each(field, "\"", "\"\"");
  return '"' + field + '"';
}

}  // namespace calotype::reports
