#include "runtime/base/files/json.h"

#include <fmt/core.h>

#include <charconv>
#include <iterator>

#include "runtime/base/text.h"

namespace calotype {
namespace {

/// Replaces the start of an escape. Other escapes are stepped over, so that neither an escaped
/// backslash nor the second half of a surrogate pair is taken for one.
std::string replace_escapes(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  result.reserve(text.size());
  for (size_t backslash = 0; (backslash = text.find('\\')) != std::string_view::npos;) {
    result += text.substr(0, backslash);
    text.remove_prefix(backslash);
    if (text.starts_with(from)) {
      result += to;
      text.remove_prefix(from.size());
      continue;
    }
    const bool pair =
        text.starts_with("\\ud") && text.size() > 3 && text[3] >= '8' && text[3] <= 'b';
    const std::string_view escape = text.substr(0, pair ? 12 : 2);
    result += escape;
    text.remove_prefix(escape.size());
  }
  return result += text;
}

/// The characters that the parser is to see. No escape spans two lines.
class Unescaped {
 public:
  struct Iterator {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = ptrdiff_t;
    using pointer = const char*;
    using reference = char;

    Unescaped* text = nullptr;

    char operator*() const { return text->piece_[text->at_]; }
    Iterator& operator++() {
      if (++text->at_ == text->piece_.size()) {
        *this = text->refill();
      }
      return *this;
    }
    bool operator==(const Iterator&) const = default;
  };

  explicit Unescaped(ByteSource& source) : pieces_(source) {}

  /// The start of the next piece, or the end of the text.
  Iterator refill() {
    piece_ = replace_escapes(pieces_.next(), "\\udc", "\\u0000");
    at_ = 0;
    return {piece_.empty() ? nullptr : this};
  }

 private:
  LinePieces pieces_;
  std::string piece_;
  size_t at_ = 0;
};

}  // namespace

Json name_to_json(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    const size_t length = utf8_length(name);
    if (length == 0) {
      text += fmt::format("{}{:02x}", '\0', static_cast<uint8_t>(name[0]));
    }
    text += name.substr(0, length);
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string name_from_json(const Json& value) {
  const auto& text = value.get_ref<const std::string&>();
  std::string name;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (byte == 0 && i + 2 < text.size()) {
      std::from_chars(text.data() + i + 1, text.data() + i + 3, byte, 16);
      i += 2;
    }
    name += static_cast<char>(byte);
  }
  return name;
}

std::string dump_json(const Json& value, int indent) {
  return replace_escapes(value.dump(indent), "\\u0000", "\\udc");
}

Json parse_json(std::string_view text, const JsonItemSink& take_item) {
  MemorySource source(bytes_of(text));
  return parse_json(source, take_item);
}

Json parse_json(ByteSource& source, const JsonItemSink& take_item) {
  std::string member;
  const auto keep = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth == 1 && event == Json::parse_event_t::key) {
      member = value;
    } else if (depth == 2 && event == Json::parse_event_t::object_end && take_item) {
      return !take_item(member, value);
    }
    // Nothing of ours nests so deep, and copying it would overflow the stack.
    constexpr int deepest = 64;
    return depth <= deepest;
  };
  Unescaped text(source);
  return Json::parse(text.refill(), Unescaped::Iterator(), keep);
}

}  // namespace calotype
