#pragma once

#include <filesystem>
#include <span>

#include "runtime/sources/listing.h"

// The rows of a prepared dataset as the images of `apply`.
namespace calotype {

bool is_prepared(const std::filesystem::path& source);

/// `arrays` are one dataset, or its shards. Each entry has the name of its row's file. Throws if
/// `output` is one of them.
Listing listing_of_prepared(std::span<const std::filesystem::path> arrays,
                            const std::filesystem::path& output);

}  // namespace calotype
