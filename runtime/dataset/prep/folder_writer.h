#pragma once

#include <filesystem>
#include <memory>

#include "runtime/dataset/prep/writer.h"

// prep's output as a folder of images.
namespace calotype {

/// Writes a PNG or JPEG for each image, in the sources' tree. It refuses at once if two images
/// would get one name, or if a file that Calotype did not write would be replaced. It deletes
/// nothing: an earlier image may be the last copy of its source.
std::unique_ptr<Writer> make_folder_writer(const std::filesystem::path& folder, const PrepJob& job,
                                           RowCache& cache);

}  // namespace calotype
