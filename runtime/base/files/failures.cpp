#include "runtime/base/files/failures.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <optional>
#include <thread>

#include "runtime/base/interruption.h"

namespace calotype {

bool is_fault_of_image(const Error& error) {
  constexpr std::array codes = {ErrorCode::bad_data, ErrorCode::too_large, ErrorCode::not_found,
                                ErrorCode::io};
  constexpr std::array causes = {0,      ENOENT,       EACCES, EPERM,  ELOOP,
                                 EISDIR, ENAMETOOLONG, ENXIO,  ENOTDIR};
  return std::ranges::count(codes, error.code()) > 0 &&
         std::ranges::count(causes, error.error_number()) > 0 &&
         dynamic_cast<const ArchiveError*>(&error) == nullptr;
}

void rethrow_about(const Error& error, std::string_view path) {
  if (error.code() == ErrorCode::interrupted ||
      dynamic_cast<const ArchiveError*>(&error) != nullptr) {
    throw;
  }
  throw error.about(path);
}

std::optional<Error> fault_in_image(FunctionRef<void()> work, FunctionRef<std::string()> name) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      rethrow_about(error, name());
    }
    return error;
  }
}

void retry_while_scarce(FunctionRef<void()> work) {
  std::optional<Stopwatch> since_first_failure;
  const auto has_waited_enough = [&] {
    constexpr double most_seconds = 3;
    since_first_failure = since_first_failure.value_or(Stopwatch());
    return since_first_failure->seconds() > most_seconds;
  };
  for (;; stop_if_interrupted()) {
    try {
      work();
      return;
    } catch (const Error& error) {
      const int cause = error.error_number();
      if ((cause != EMFILE && cause != ENFILE && cause != ENOMEM) || has_waited_enough()) {
        throw;
      }
    } catch (const std::bad_alloc&) {
      if (has_waited_enough()) {
        throw system_failure("cannot decode", ENOMEM);
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace calotype
