#include "calotype/core/image.h"

namespace calotype {

MutableImageView ImageBuffer::reshape(int width, int height, int channels) {
  return {reserve(static_cast<size_t>(width) * height * channels), width, height, channels};
}

uint8_t* ImageBuffer::reserve(size_t bytes) {
  if (bytes > capacity_) {
    trim(0);
    memory_ = std::make_unique_for_overwrite<uint8_t[]>(bytes);  // NOLINT(modernize-avoid-c-arrays)
    capacity_ = bytes;
  }
  return memory_.get();
}

void ImageBuffer::trim(size_t bytes) {
  if (capacity_ > bytes) {
    memory_.reset();
    capacity_ = 0;
  }
}

}  // namespace calotype
