#pragma once

#include "calotype/tensor/tensor.h"
#include "runtime/augment/canvas.h"
#include "runtime/augment/plan.h"

// Writes a picture flipped, normalised and laid out, all in one pass.
namespace calotype::augment {

/// `out` is (C, H, W) with any strides. A gray picture goes to each channel. `table` is
/// Values::table(), and is ignored for bytes.
void emit(const ImageView& picture, const Flips& flips, const Tensor& table, const Tensor& out,
          const Canvas& canvas);

}  // namespace calotype::augment
