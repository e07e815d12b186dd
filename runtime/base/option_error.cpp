#include "runtime/base/option_error.h"

#include <algorithm>
#include <utility>

#include "runtime/base/text.h"

namespace calotype {
namespace {

Spelling spelling_in_messages = Spelling::name;

}  // namespace

void spell_options_as_flags() {
  spelling_in_messages = Spelling::flag;
}

std::string option_words(std::string_view name, std::string_view value) {
  const std::string option = spell_option(name, spelling_in_messages);
  if (spelling_in_messages == Spelling::flag) {
    return value.empty() ? option : option + " " + std::string(value);
  }
  const std::string quote = value.empty() || to_number<int>(value.substr(0, 1)) ? "" : "'";
  return option + "=" + quote + std::string(value) + quote;
}
namespace {

std::string opening_for(std::string_view path) {
  return path.empty() ? "" : printable(path) + ": ";
}

}  // namespace

std::string spell_option(std::string_view name, Spelling spelling) {
  std::string spelled(name);
  if (spelling == Spelling::flag) {
    std::ranges::replace(spelled, '_', '-');
    spelled.insert(0, "--");
  }
  return spelled;
}

std::string spell_options(std::string_view marked, Spelling spelling) {
  std::string text;
  for (size_t open = 0; (open = marked.find('<')) != std::string_view::npos;) {
    const size_t close = marked.find('>', open);
    text += marked.substr(0, open);
    text += spell_option(marked.substr(open + 1, close - open - 1), spelling);
    marked.remove_prefix(std::min(close, marked.size() - 1) + 1);
  }
  return text += marked;
}

OptionError::OptionError(std::string marked, ErrorCode code, std::string_view path)
    : Error(code, opening_for(path) + spell_options(marked, Spelling::name)),
      opening_(opening_for(path)),
      marked_(std::move(marked)) {}

std::string OptionError::message(Spelling spelling) const {
  return opening_ + spell_options(marked_, spelling);
}

}  // namespace calotype
