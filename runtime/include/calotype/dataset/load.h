#pragma once

#include <concepts>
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

/// A list of one file: load("a.jpg") has one row.
template <std::convertible_to<std::filesystem::path> Path>
Tensor load(const Path& path, const PrepOptions& options = {}) {
  const std::filesystem::path only = path;
  return load(std::span(&only, 1), options);
}

/// The bytes of an image file.
using EncodedImage = std::span<const uint8_t>;

/// The same for images in memory.
CALOTYPE_API Tensor load_encoded(std::span<const EncodedImage> images,
                                 const PrepOptions& options = {});

template <std::convertible_to<EncodedImage> Bytes>
  requires(!std::convertible_to<Bytes, std::filesystem::path>)
Tensor load(const Bytes& image, const PrepOptions& options = {}) {
  const EncodedImage only = image;
  return load_encoded({&only, 1}, options);
}

/// One upright picture at its own size, whatever the recipe's size, fit and filter.
CALOTYPE_API Tensor decode(const std::filesystem::path& path,
                           const PrepOptions& options = {
                               .recipe = {.color = Color::rgb, .alpha = Alpha::drop}});
CALOTYPE_API Tensor decode(EncodedImage image,
                           const PrepOptions& options = {
                               .recipe = {.color = Color::rgb, .alpha = Alpha::drop}});

}  // namespace calotype
