#pragma once

#include "runtime/compare/kernels/reference.h"
#include "tests/support/support.h"

namespace calotype::test {

inline Picture reference_resize(const Picture& source, int width, int height, Filter filter,
                                LumaWeights luma = cvtcolor_weights) {
  Picture result(width, height);
  measure::reference_resize(source.view(), result.view(), filter, luma);
  return result;
}

}  // namespace calotype::test
