#pragma once

#include <filesystem>
#include <span>

#include "calotype/dataset/prep.h"
#include "calotype/tensor/tensor.h"

// From image files to a tensor in memory.
namespace calotype {

/// The rows that prep() would make of these files, in memory. It heeds the options' recipe,
/// schedule, decoder, pixel limit and interrupt, and throws for the first file that cannot be read.
CALOTYPE_API Tensor load(std::span<const std::filesystem::path> paths,
                         const PrepOptions& options = {});

}  // namespace calotype
