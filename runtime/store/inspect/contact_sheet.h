#pragma once

#include <filesystem>

// A picture of some of a dataset's rows.
namespace calotype {

/// Draws up to 64 rows of a prepared array, from all over it, as a PNG. Each has its class, its row
/// number and its file's name under it.
void write_contact_sheet(const std::filesystem::path& array, const std::filesystem::path& png);

}  // namespace calotype
