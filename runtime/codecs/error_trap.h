#pragma once

#include <array>
#include <csetjmp>
#include <string_view>

// Turns the errors of a C library into exceptions.
namespace calotype {

/// libjpeg and libpng report an error by never returning from a callback. An exception must not
/// cross their frames, so the callback jumps back here instead.
class ErrorTrap {
 public:
  /// False if `action` ended in fail(). No destructor runs on that path, so `action` must not hold
  /// an object that has one.
  template <typename Action>
  bool attempt(const Action& action) {
    if (setjmp(landing_) != 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
      return false;
    }
    action();
    return true;
  }

  [[noreturn]] void fail(std::string_view message) {
    message_[message.copy(message_.data(), message_.size() - 1)] = '\0';
    std::longjmp(landing_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  [[nodiscard]] std::string_view message() const { return message_.data(); }

 private:
  std::jmp_buf landing_{};
  std::array<char, 256> message_{};
};

}  // namespace calotype
