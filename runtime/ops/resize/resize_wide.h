#pragma once

#include "calotype/ops/resize.h"
#include "runtime/portable/resize_shape.h"

// Resizes uint16 and float32 images, on the CPU.
namespace calotype::detail {

inline bool is_wide_sample(DType dtype) {
  return dtype == DType::u16 || dtype == DType::f32;
}

/// Both are (H, W, C) of one type, and each of their rows is dense. Returns the schedule that ran.
Schedule resize_wide(const Tensor& out, const Tensor& image, const ResizeShape& shape,
                     Filter filter, const Schedule& schedule);

}  // namespace calotype::detail
