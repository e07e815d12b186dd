#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace calotype {

/// A string that is nearly always empty, and then takes one word. Lists of millions hold it.
class RareText {
 public:
  RareText() = default;
  explicit RareText(std::string_view text)
      : text_(text.empty() ? nullptr : std::make_unique<std::string>(text)) {}
  RareText(const RareText& other) : RareText(other.view()) {}
  RareText(RareText&&) = default;
  RareText& operator=(const RareText& other) { return *this = RareText(other); }
  RareText& operator=(RareText&&) = default;
  ~RareText() = default;

  [[nodiscard]] bool empty() const { return !text_; }
  [[nodiscard]] std::string_view view() const { return text_ ? *text_ : std::string_view(); }
  [[nodiscard]] std::string string() const { return std::string(view()); }

  bool operator==(const RareText& other) const { return view() == other.view(); }

 private:
  std::unique_ptr<std::string> text_;
};

}  // namespace calotype
