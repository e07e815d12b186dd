#pragma once

#include <filesystem>
#include <span>
#include <variant>

#include "calotype/dataset/load.h"

// load() and decode() for any mix of inputs.
namespace calotype {

/// A tensor is a decoded picture, as PixelSource takes it.
using ImageInput = std::variant<std::filesystem::path, EncodedImage, Tensor>;

Tensor load_inputs(std::span<const ImageInput> given, const PrepOptions& options);

Tensor decode_input(const ImageInput& input, const PrepOptions& options);

}  // namespace calotype
