#pragma once

#include "calotype/core/luma.h"
#include "calotype/ops/filter.h"
#include "tests/support/support.h"

namespace calotype::test {

/// The rules of docs/pixels.md as plain loops. It shares no code with the library.
Picture reference_resize(const Picture& source, int width, int height, Filter filter,
                         LumaWeights luma = cvtcolor_weights);

}  // namespace calotype::test
