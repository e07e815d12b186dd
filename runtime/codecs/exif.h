#pragma once

#include <cstdint>
#include <optional>
#include <span>

// Reads the EXIF orientation.
namespace calotype {

/// The orientation, 1 to 8, in an EXIF block with or without its "Exif" prefix. Empty if the block
/// has none, or is damaged.
std::optional<int> exif_orientation(std::span<const uint8_t> block) noexcept;

}  // namespace calotype
