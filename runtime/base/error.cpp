#include "calotype/core/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

#include "runtime/base/text.h"

namespace calotype {

Error Error::about(std::string_view path) const {
  return {code_, fmt::format("{}: {}", printable(path), what()), error_number_};
}

Error system_failure(std::string_view action, int error_number) {
  return {error_number == ENOENT ? ErrorCode::not_found : ErrorCode::io,
          fmt::format("{}: {}", action, std::generic_category().message(error_number)),
          error_number};
}

}  // namespace calotype
