#pragma once

#include <filesystem>

#include "calotype/io/json.h"

namespace calotype {

/// Describes an image, a folder of images, a .npy file or a dataset, from headers alone.
/// docs/command.md lists the members.
Json survey(const std::filesystem::path& path);

}  // namespace calotype
