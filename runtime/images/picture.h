#pragma once

#include "calotype/core/function_ref.h"
#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "runtime/images/framing.h"

namespace calotype {

/// A decoded picture, and how it becomes a row.
struct Picture {
  /// Upright, and gray or RGB.
  ImageView pixels;
  LumaWeights luma;
  Framing framing;
  /// With 2, `pixels` counts bytes as its channels.
  int sample_bytes = 1;
};

/// The pixels last only for the call.
using PictureSink = FunctionRef<void(const Picture&)>;

}  // namespace calotype
