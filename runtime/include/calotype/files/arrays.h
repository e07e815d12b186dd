#pragma once

#include <filesystem>

#include "calotype/core/api.h"
#include "calotype/tensor/tensor.h"

// Loads and saves tensors as .npy files.
namespace calotype {

/// The array in a .npy file of any version, order and byte order, as a read-only tensor. It maps
/// the file unless the bytes need swapping or aligning, so the file must not shrink meanwhile.
CALOTYPE_API Tensor load_npy(const std::filesystem::path& path);

/// Writes in C order. The file gets its name only when it is whole.
CALOTYPE_API void save_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace calotype
