#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "calotype/loader/images.h"
#include "runtime/sources/listing.h"

// What Images is built on: which images a loader takes, their split, and their masks.
namespace calotype {

/// Hands the listing's warnings to warn(), and throws if `sources` held no image. A stray is a file
/// beside the class folders.
Images images_of(Listing listing, std::span<const std::filesystem::path> sources, bool keeps_strays,
                 const SourceOptions& options);

/// The positions of the rest, and of the part, both in rising order. The part has `share` of all
/// the positions, rounded, unless that would leave a class with no image in the rest. An image's
/// side depends on its name, so that few change sides when others come or go.
std::pair<std::vector<int64_t>, std::vector<int64_t>> split_positions(const Catalog& source,
                                                                      double share, uint64_t seed);

/// For each image its mask's position, or -1. The extensions may differ, and the image may lie in
/// more folders than the mask. If no names are equal, they may differ by suffixes. Throws if a pair
/// is in doubt, or if there is none.
std::vector<int64_t> pair_masks(const Images& images, const Images& masks);

/// Of the images that have a mask in pair_masks()'s result. It warns of the others.
std::vector<int64_t> positions_with_masks(const Images& images, std::span<const int64_t> pairs);

/// The masks in the images' order. Throws if an image has none.
Images masks_in_order(const Images& images, const Images& masks);

/// The file's name, composed, and without an image's extension.
std::string stem_of(const Images& images, int64_t position);

/// Without a last word that only says that it is the image, such as _img or _leftImg8bit.
std::string_view without_image_word(std::string_view stem);

/// What the masks add to their images' stems; empty if no suffix fits. Throws if several do.
std::string mask_suffix(const Images& images, const Images& masks, bool drops_image_word);

}  // namespace calotype
