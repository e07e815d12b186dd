#pragma once

#include "calotype/dataset/recipe.h"
#include "runtime/codecs/decoder.h"

// Which of a file's samples a recipe asks for, and the steps that no decoder takes.
namespace calotype {

Extras extras_for(const Recipe& recipe);

/// Whether no 16-bit sample reaches 16,384, as in a file of 12 or 14 bits.
bool are_dim(std::span<const uint8_t> high_bytes);

/// The refusal of a mask whose compression is lossy.
Error lossy_mask(Format format);

/// Lays transparent pixels over their ground, and makes indices one channel of the recipe's depth.
/// It works in place, and updates the header. Throws ErrorCode::bad_data for colours or lossy
/// samples, which are no indices.
MutableImageView finish_samples(const MutableImageView& decoded, const Recipe& recipe,
                                ImageHeader& header);

}  // namespace calotype
