#pragma once

#include <array>
#include <optional>
#include <vector>

#include "calotype/ops/resize.h"

// From images in memory to a network's input.
namespace calotype {

struct BlobOptions {
  double scale = 1;
  /// Unset means the first image's.
  std::optional<Size> size = std::nullopt;
  /// In the order of the output's channels. It is subtracted before the scaling.
  std::array<double, 4> mean = {};
  bool swap_rb = false;
  bool crop = false;
  Schedule schedule = {};
};

/// OpenCV's blobFromImages: uint8 images (H, W) or (H, W, C), all with the same 1, 3 or 4 channels,
/// become float32 (N, C, height, width) on their device.
CALOTYPE_API Tensor blob(const std::vector<Tensor>& images, const BlobOptions& options = {});

}  // namespace calotype
