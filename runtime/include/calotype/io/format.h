#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "calotype/core/api.h"

// Tells an image file's format from its first bytes.
namespace calotype {

/// HEIF, JPEG XL and JPEG 2000 are recognised only to say that they are not supported.
enum class Format { unknown, jpeg, png, gif, webp, tiff, bmp, heif, avif, jpeg_xl, jpeg_2000, pnm };

CALOTYPE_API std::string_view name(Format format);

/// The format that a file's first bytes show.
CALOTYPE_API Format format_of(std::span<const uint8_t> head);

/// The same for a file on disk; `unknown` if it cannot be read.
CALOTYPE_API Format format_of_file(const std::filesystem::path& path);

/// Whether the name ends in a dot and one of these, in either case.
CALOTYPE_API bool has_extension(std::string_view file_name,
                                std::span<const std::string_view> extensions);

/// Whether the name ends as image files do, in either case.
CALOTYPE_API bool has_image_extension(std::string_view file_name);

/// Whether the name ends as images of another format do.
CALOTYPE_API bool is_misnamed(std::string_view file_name, Format format);

}  // namespace calotype
