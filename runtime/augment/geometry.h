#pragma once

#include "runtime/augment/canvas.h"
#include "runtime/augment/plan.h"

// The operations that move pixels, each with Pillow's very bytes.
namespace calotype::augment {

/// The row or column that a padded picture shows at `at`, as NumPy's pad has it; -1 for the fill.
int padded_index(int at, int size, PaddingMode mode);

void perform(const Window& window, Canvas& canvas);
void perform(const Scale& scale, Canvas& canvas);
void perform(const Flips& flips, Canvas& canvas);
void perform(const Warp& warp, Canvas& canvas);

}  // namespace calotype::augment
