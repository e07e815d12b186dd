#pragma once

#include <string_view>

#include "calotype/core/api.h"

// Warnings are for what is no error but may be a surprise, such as a stale tuning profile.
namespace calotype {

/// May be called from any thread, and from several at once.
using WarningHandler = void (*)(std::string_view message);

/// Returns the handler before this one. Null restores the default, which prints
/// "calotype: message" to standard error. PrepOptions::on_warning takes precedence for its own run.
CALOTYPE_API WarningHandler set_warning_handler(WarningHandler handler);

/// Gives `message` to the handler.
CALOTYPE_API void warn(std::string_view message);

}  // namespace calotype
