#pragma once

#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/tensor.h"
#include "runtime/portable/halide_buffer.h"

// Writes bytes in a row's type and layout.
namespace calotype::detail {

/// An (images, channels, pixels) tensor for a kernel, which takes its elements as `word`.
Buffer pixel_buffer(const Tensor& tensor, DType word);

/// The same for a (channels, 256) table.
Buffer table_buffer(const Tensor& table, DType word);

/// out[n, c, k] = table[c, planes[n, c, k]], or just the byte if `out` is uint8.
///
/// `planes` is (images, channels, pixels) uint8 and dense. `out` has that shape with any strides,
/// and the type of `table`, which is (channels, 256). All are on one device. It checks nothing.
void pack(const Tensor& out, const Tensor& planes, const Tensor& table, const Schedule& schedule);

}  // namespace calotype::detail
