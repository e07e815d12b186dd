#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "calotype/loader/images.h"

// Pairs images with their masks, by name.
namespace calotype {

/// For each image its mask's position, or -1. The extensions may differ, and the image may lie in
/// more folders than the mask. If no names are equal, they may differ by suffixes. Throws if a pair
/// is in doubt, or if there is none.
std::vector<int64_t> pair_masks(const Images& images, const Images& masks);

/// Of the images that have a mask in pair_masks()'s result. It warns of the others.
std::vector<int64_t> positions_with_masks(const Images& images, std::span<const int64_t> pairs);

/// The masks in the images' order. Throws if an image has none.
Images masks_in_order(const Images& images, const Images& masks);

}  // namespace calotype
