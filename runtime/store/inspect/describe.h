#pragma once

#include <filesystem>

#include "calotype/sources/options.h"
#include "runtime/base/files/json.h"

// What `calotype info` finds out, as JSON.
namespace calotype {

/// Describes an image, a folder of images, or a .npy file from headers alone. A dataset is read
/// whole. docs/reference/command.md lists the members.
Json describe(const std::filesystem::path& path, const SourceOptions& options = {});

}  // namespace calotype
