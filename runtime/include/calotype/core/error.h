#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "calotype/core/api.h"

// Calotype's errors.
namespace calotype {

enum class ErrorCode {
  invalid_argument,
  not_found,
  io,           ///< The system refused to read or write.
  bad_data,     ///< A file is damaged, cut off, or of a kind that is not supported.
  too_large,    ///< Past a limit, or out of memory.
  conflict,     ///< Going on would overwrite something.
  unavailable,  ///< A schedule cannot run here.
  interrupted,
  internal,
  out_of_range,  ///< An index, or the number of a dimension.
  wrong_type,    ///< A tensor's dtype does not suit.
  device,        ///< A GPU's driver reported a failure.
};

/// The only exception that Calotype throws, std::bad_alloc aside.
class CALOTYPE_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, int error_number = 0)
      : std::runtime_error(message), code_(code), error_number_(error_number) {}

  [[nodiscard]] ErrorCode code() const { return code_; }
  /// The system's errno, or 0.
  [[nodiscard]] int error_number() const { return error_number_; }

  /// The same error as "path: message".
  [[nodiscard]] Error about(std::string_view path) const;

 private:
  ErrorCode code_;
  int error_number_;
};

namespace detail {
[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}
}  // namespace detail

/// "action: what the system says about error_number".
CALOTYPE_API Error system_failure(std::string_view action, int error_number);

}  // namespace calotype
