#pragma once

#include <filesystem>

#include "runtime/io/json.h"

namespace calotype {

/// Describes an image, a folder of images, or a .npy file from headers alone. A dataset is read
/// whole. docs/command.md lists the members.
Json describe(const std::filesystem::path& path);

}  // namespace calotype
