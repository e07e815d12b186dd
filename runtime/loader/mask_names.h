#pragma once

#include <string>
#include <string_view>

#include "calotype/loader/images.h"

// The suffixes by which the names of images and masks differ, as in car0.jpg and car0_mask.png.
namespace calotype {

/// The file's name, composed, and without an image's extension.
std::string stem_of(const Images& images, int64_t position);

/// Without a last word that only says that it is the image, such as _img or _leftImg8bit.
std::string_view without_image_word(std::string_view stem);

/// What the masks add to their images' stems; empty if no suffix fits. Throws if several do.
std::string mask_suffix(const Images& images, const Images& masks, bool drops_image_word);

}  // namespace calotype
