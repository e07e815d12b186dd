#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "calotype/core/error.h"
#include "runtime/base/function_ref.h"

// Tells a bad image, which is skipped, from a failure that must stop the work.
namespace calotype {

/// Damage to an archive or a prepared array, which may have cost any number of images. The message
/// names that file.
class ArchiveError : public Error {
 public:
  ArchiveError(std::string_view archive, const Error& cause) : Error(cause.about(archive)) {}
};

/// The image is damaged, too large, gone, or not ours to read. Running out of descriptors or
/// memory, and an I/O error, are faults of the system.
bool is_fault_of_image(const Error& error);

/// Call it while handling `error`. It throws the error again, with `path` at its start.
[[noreturn]] void rethrow_about(const Error& error, std::string_view path);

/// Runs `work` on an image, and returns the error if the image is at fault. Any other error is
/// thrown, with the image's name.
std::optional<Error> fault_in_image(FunctionRef<void()> work, FunctionRef<std::string()> name);

/// Runs `work`, and again for some seconds if it fails for want of descriptors or memory, which
/// other threads may be holding.
void retry_while_scarce(FunctionRef<void()> work);

}  // namespace calotype
