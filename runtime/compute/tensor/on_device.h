#pragma once

#include <cstdint>

#include "calotype/tensor/tensor.h"
#include "runtime/portable/device_codes.h"

// What Tensor's members and the factories do on a GPU.
namespace calotype::detail {

/// Both have one shape, are on one GPU, and do not overlap.
void copy_on_device(const Tensor& to, const Tensor& from);

/// The two are on different devices. `from` is broadcast and converted.
void copy_across_devices(const Tensor& to, const Tensor& from);

/// `element` points to one of the tensor's type.
void fill_on_device(const Tensor& to, const void* element);

struct Formula {
  FormulaCode code;
  uint64_t start = 0;
  uint64_t first = 0;
  uint64_t step = 0;
};

/// `to` is contiguous.
void tabulate_on_device(const Tensor& to, const Formula& formula);

}  // namespace calotype::detail
