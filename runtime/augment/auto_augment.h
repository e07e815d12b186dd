#pragma once

#include "runtime/augment/drawing.h"

// The fourteen operations that RandAugment and TrivialAugmentWide pick from.
namespace calotype::augment {

void draw_operations(const transforms::RandAugment& step, Drawing& drawing);
void draw_operations(const transforms::TrivialAugmentWide& step, Drawing& drawing);

}  // namespace calotype::augment
