#include "runtime/augment/canvas.h"

#include <algorithm>
#include <utility>

namespace calotype::augment {

void Canvas::start(const ImageView& picture) {
  picture_ = picture;
  is_ours_ = false;
}

void Canvas::finish() {
  for (ImageBuffer& buffer : buffers_) {
    buffer.trim(4 << 20);
  }
}

ImageView Canvas::dense() {
  const ImageView from = picture_;
  if (!is_ours_ || std::cmp_not_equal(from.stride, from.row_bytes())) {
    const MutableImageView to = next(from.width, from.height, from.channels);
    for (int y = 0; y < from.height; ++y) {
      std::copy_n(from.row(y), from.row_bytes(), to.row(y));
    }
  }
  return picture_;
}

MutableImageView Canvas::next(int width, int height, int channels) {
  const MutableImageView view = scratch(width, height, channels);
  spare_ = 1 - spare_;
  picture_ = view;
  is_ours_ = true;
  return view;
}

MutableImageView Canvas::scratch(int width, int height, int channels) {
  const size_t bytes = size_t{1} * width * height * channels + size_t{2} * block * 3;
  return {buffers_.at(spare_).reserve(bytes), width, height, channels};
}

}  // namespace calotype::augment
