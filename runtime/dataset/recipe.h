#pragma once

#include "calotype/core/luma.h"
#include "calotype/ops/filter.h"

namespace calotype {

/// Rises whenever the same recipe would give other pixels, so stored ones can be told apart.
inline constexpr int pixel_version = 1;

/// Every option that decides the pixels.
struct Recipe {
  int width = 512;
  int height = 512;
  Filter filter = Filter::linear;
  Luma luma = Luma::bt601;
  bool apply_exif = true;
};

}  // namespace calotype
