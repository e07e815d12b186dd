#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "calotype/core/image.h"

// Tells an image file's format from its first bytes.
namespace calotype {

std::string_view name(Format format);

/// The format that a file's first bytes show.
Format format_of(std::span<const uint8_t> head);

/// The same for a file on disk; `unknown` if it cannot be read.
Format format_of_file(const std::filesystem::path& path);

/// Whether the name ends in a dot and one of these, in either case.
bool has_extension(std::string_view file_name, std::span<const std::string_view> extensions);

/// Whether the name ends as image files do, in either case.
bool has_image_extension(std::string_view file_name);

/// Whether the name ends as images of another format do.
bool is_misnamed(std::string_view file_name, Format format);

}  // namespace calotype
