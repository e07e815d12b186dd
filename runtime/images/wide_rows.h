#pragma once

#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/tensor.h"
#include "runtime/images/picture.h"

// From a decoded picture to its row, for recipes with a depth of 16.
namespace calotype {

/// From (H, W, C) uint16 to (H, W, 1).
Tensor wide_gray_of(const Tensor& picture, LumaWeights luma);

/// Works on the CPU. One per thread.
class WideRows {
 public:
  explicit WideRows(const Recipe& recipe);

  /// The dense result lasts until the next call. `ran` gets the resize's schedule.
  Tensor make(const Picture& picture, const Schedule& schedule, Schedule& ran);

 private:
  /// (H, W, C) uint16, in gray if the recipe is.
  [[nodiscard]] Tensor samples_of(const Picture& picture) const;

  Recipe recipe_;
  Tensor table_;
  Tensor row_;
};

}  // namespace calotype
