#pragma once

#include <filesystem>
#include <memory>

#include "calotype/dataset/writer.h"

namespace calotype {

/// Writes one .npy array and its index, in the listing's order whatever the threads do.
std::unique_ptr<Writer> make_array_writer(const std::filesystem::path& array,
                                          const Listing& listing, const Recipe& recipe);

}  // namespace calotype
