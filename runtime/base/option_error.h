#pragma once

#include <string>
#include <string_view>

#include "calotype/core/error.h"

// Messages that name options. The library marks an option as "<crop_pct>", and each front end
// spells it in its own way.
namespace calotype {

enum class Spelling {
  /// crop_pct, as in C++ and Python.
  name,
  /// --crop-pct.
  flag,
};

std::string spell_option(std::string_view name, Spelling spelling);

/// `marked` with each "<option>" spelled out. It must hold no text of the user's.
std::string spell_options(std::string_view marked, Spelling spelling);

/// Its what() spells the options by name.
class OptionError : public Error {
 public:
  /// `path`, if there is one, opens the message and is never taken for a mark.
  explicit OptionError(std::string marked, ErrorCode code = ErrorCode::invalid_argument,
                       std::string_view path = {});

  [[nodiscard]] std::string message(Spelling spelling) const;

 private:
  std::string opening_;
  std::string marked_;
};

/// Ends the reason for skipping a large image. An index stores the reason, so it has no marks.
inline constexpr std::string_view pixel_limit_advice = "; max_pixels raises it";

/// How warnings and errors that hold the user's text spell an option: "--color index" in the
/// command, and "color='index'" elsewhere.
std::string option_words(std::string_view name, std::string_view value = {});
/// For the command, before anything runs.
void spell_options_as_flags();

}  // namespace calotype
