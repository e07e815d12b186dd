#pragma once

#include <string>
#include <string_view>

#include "calotype/core/text.h"
#include "calotype/dispatch/schedule.h"

namespace calotype::app {

/// Prints "calotype: message" on standard error.
void complain(std::string_view message) noexcept;

/// Says on standard error why a schedule ran, and if `subject` is given, for what.
void say_why(const Schedule& schedule, std::string_view reason, std::string_view subject = {});

/// 80 unless it is a terminal.
size_t terminal_columns(int descriptor);

/// "0.42 s", "12 s", "3 min 05 s", "1 h 02 min".
std::string readable_seconds(double seconds);

}  // namespace calotype::app
