#include "runtime/execute/workspace.h"

#include <algorithm>
#include <utility>

#include "runtime/base/option_error.h"

namespace calotype {

Pixels Pixels::of(const Tensor& dense) {
  const auto side = [&](int dim) { return static_cast<int>(dense.size(dim)); };
  return {static_cast<uint8_t*>(dense.data_ptr()), side(1), side(0), side(2), dense.dtype()};
}

Pixels Pixels::part(const Region& region) const {
  return {row(region.top) + region.left * pixel_bytes(),
          region.width,
          region.height,
          channels,
          dtype,
          stride,
          luma};
}

SampleView Pixels::samples() const {
  return {data, dtype, {width, channels}, {channels, 1}, {height, stride / size_of(dtype)}};
}

Tensor Pixels::tensor() const {
  return Tensor({.data = data,
                 .dtype = dtype,
                 .shape = {height, width, channels},
                 .strides = {stride / size_of(dtype), channels, 1}});
}

void Workspace::start(const Pixels& picture) {
  picture_ = picture;
  destination_ = {};
  is_ours_ = false;
}

void Workspace::trim(size_t bytes) {
  for (ImageBuffer& buffer : buffers_) {
    buffer.trim(bytes);
  }
}

Pixels Workspace::dense() {
  const Pixels from = picture_;
  if (!is_ours_ || from.stride != from.width * from.pixel_bytes()) {
    const Pixels to = next(from.width, from.height, from.channels);
    for (int y = 0; y < from.height; ++y) {
      std::copy_n(from.row(y), to.stride, to.row(y));
    }
  }
  return picture_;
}

Pixels Workspace::dense_bytes() {
  if (picture_.dtype != DType::u8) {
    throw OptionError(
        "with <depth> 16, the transforms can crop, pad, flip, resize and normalise, but not warp "
        "or change colours; do that on the batch, or give <depth> 8");
  }
  return dense();
}

Pixels Workspace::next(int width, int height, int channels) {
  const Pixels aim = std::exchange(destination_, {});
  if (aim.width == width && aim.height == height && aim.channels == channels) {
    start(aim);
  } else {
    keep(scratch(width, height, channels, picture_.dtype));
  }
  return picture_;
}

Pixels Workspace::scratch(int width, int height, int channels, DType dtype) {
  Pixels view{nullptr, width, height, channels, dtype};
  view.data = buffers_.at(spare_).reserve(view.stride * height + size_t{2} * block * 3);
  return view;
}

void Workspace::keep(const Pixels& scratch) {
  spare_ = 1 - spare_;
  picture_ = scratch;
  is_ours_ = true;
}

}  // namespace calotype
