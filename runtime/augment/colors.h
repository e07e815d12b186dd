#pragma once

#include "runtime/augment/canvas.h"
#include "runtime/augment/plan.h"

// The operations that change colours, each with Pillow's very bytes.
namespace calotype::augment {

void perform(const Tint& tint, Canvas& canvas);

}  // namespace calotype::augment
