#pragma once

#include <span>

#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/tensor.h"
#include "runtime/portable/halide_buffer.h"

// The last write: it puts samples into the output's type and layout.
namespace calotype {

/// Samples with any strides. It is much lighter than a Tensor, which counts for tiny pictures.
struct SampleView {
  /// The stride counts samples.
  using Axis = detail::Buffer::Dimension;

  void* data;
  DType dtype;
  Axis x;
  Axis channel;
  Axis y;

  /// Of dense pictures, with a `y` for each picture and an `x` for each of its pixels.
  static SampleView of_batch(const Tensor& pictures, int64_t channels, bool is_planar);

  [[nodiscard]] SampleView part(Axis SampleView::* axis, int64_t first, int64_t count) const {
    SampleView view = *this;
    view.data = static_cast<std::byte*>(data) + first * (this->*axis).stride * size_of(dtype);
    (view.*axis).extent = count;
    return view;
  }

  [[nodiscard]] SampleView reversed(Axis SampleView::* axis) const {
    SampleView view = part(axis, (this->*axis).extent - 1, (this->*axis).extent);
    (view.*axis).stride *= -1;
    return view;
  }
};

/// out(x, c, y) = table[c, from(x, c, rows[y])], on the CPU. It checks nothing.
///
/// A `from` of one channel goes to each. No `rows` means all, in order. `table` is dense and of
/// the output's type; an empty one copies. For float32 from bytes it may have four terms in place
/// of the values, as generators/arrays/pack.cpp describes them.
void pack(const SampleView& out, const SampleView& from, const Tensor& table,
          const Schedule& schedule, std::span<const int32_t> rows = {});

/// The same on a GPU, from planes of bytes, and without terms.
void pack_on_gpu(const SampleView& out, const SampleView& from, const Tensor& table,
                 const Device& device);

}  // namespace calotype
