#pragma once

#include <optional>

#include "calotype/core/function_ref.h"
#include "calotype/ops/resize.h"

// What may differ from one sample to the next. It stays out of Recipe, which is the key under which
// prepared rows are reused.
namespace calotype {

struct Region {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  bool operator==(const Region&) const = default;
};

struct SampleTransform {
  /// The part of the upright picture that is wanted. Unset means all of it.
  std::optional<Region> crop = std::nullopt;
};

inline ImageView part_of(const ImageView& image, const Region& region) {
  return {image.row(region.top) + ptrdiff_t{region.left} * image.channels, region.width,
          region.height, image.channels, image.stride};
}

/// Gives the transform for an upright picture of this size. It may be called more than once for a
/// picture, and must give the same answer for the same size.
using ChooseTransform = FunctionRef<SampleTransform(Size picture)>;

inline constexpr auto no_transform = [](Size /*picture*/) { return SampleTransform(); };

}  // namespace calotype
