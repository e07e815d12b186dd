#pragma once

#include <memory>

#include "calotype/core/image.h"

namespace calotype {

/// Memory that holds one image after another, without clearing it in between.
class ImageBuffer {
 public:
  /// Earlier views are no longer valid.
  MutableImageView reshape(int width, int height, int channels) {
    return {reserve(static_cast<size_t>(width) * height * channels), width, height, channels};
  }

  /// The same, for bytes that are no image.
  uint8_t* reserve(size_t bytes) {
    if (bytes > capacity_) {
      trim(0);
      memory_ = std::make_unique_for_overwrite<uint8_t[]>(bytes);  // NOLINT(*-avoid-c-arrays)
      capacity_ = bytes;
    }
    return memory_.get();
  }

  /// Frees the memory if there is more of it than `bytes`.
  void trim(size_t bytes) {
    if (capacity_ > bytes) {
      memory_.reset();
      capacity_ = 0;
    }
  }

 private:
  std::unique_ptr<uint8_t[]> memory_;  // NOLINT(modernize-avoid-c-arrays): a vector would clear it
  size_t capacity_ = 0;
};

}  // namespace calotype
