#pragma once

#include <string>
#include <string_view>

#include "calotype/core/error.h"
#include "calotype/dispatch/schedule.h"
#include "runtime/base/text.h"

// How the command words its messages.
namespace calotype::app {

/// Prints "calotype: message" on standard error.
void complain(std::string_view message) noexcept;

/// Says on standard error why a schedule ran, and if `subject` is given, for what.
void say_why(const Schedule& schedule, std::string_view reason, std::string_view subject = {});

/// 80 unless it is a terminal.
size_t terminal_columns(int descriptor);

/// The library's message, with flags where it names options.
std::string message_of(const Error& error);
/// The same for why a file was skipped.
std::string reason_with_flags(std::string reason);

}  // namespace calotype::app
