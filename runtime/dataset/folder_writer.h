#pragma once

#include <filesystem>
#include <memory>

#include "calotype/dataset/writer.h"
#include "calotype/io/format.h"

namespace calotype {

/// The index's name inside the folder. Hidden, so that loaders see only the images.
inline constexpr std::string_view folder_index_name = ".calotype-index.json";

/// Writes a PNG or JPEG for each image, in the sources' tree. It refuses at once if two images
/// would get one name, or if a file that Calotype did not write would be replaced.
std::unique_ptr<Writer> make_folder_writer(const std::filesystem::path& folder,
                                           const Listing& listing, Format format, int quality);

}  // namespace calotype
