#pragma once

#include <span>

#include "calotype/core/image.h"
#include "calotype/tensor/tensor.h"
#include "runtime/dispatch/pick.h"
#include "runtime/images/framing.h"
#include "runtime/images/wide_rows.h"

// From a decoded picture to its row: it is resized, and then packed.
namespace calotype {

/// Views rows of that recipe as (row, channel, pixel).
Tensor by_channel(const Tensor& rows, const Recipe& recipe);

/// The part of an (N, H, W, C) canvas that the picture fills; the rest is padding.
Tensor framed_part(const Tensor& canvas, const Framing& framing);

/// The last step, on one device.
class Packer {
 public:
  Packer(const Recipe& recipe, const Device& device);

  /// `planes` is (N, C, H, W), and on a GPU dense. The result has the rows, and lasts until the
  /// next call.
  Tensor pack(const Tensor& planes, const Schedule& schedule);

 private:
  Recipe recipe_;
  Tensor table_;
  Tensor rows_;
};

/// Works on the CPU, reusing its buffers. One per thread.
class RowMaker {
 public:
  explicit RowMaker(const Recipe& recipe);

  /// The result lasts until the next call.
  std::span<const uint8_t> make(const Picture& picture, const Schedule& schedule);

  /// Of the latest resize.
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] const Pick& pick() const { return pick_; }

 private:
  void pad(bool is_interleaved);

  Recipe recipe_;
  Tensor planes_;
  Packer packer_;
  /// For a depth of 16.
  std::optional<WideRows> wide_;
  Schedule schedule_;
  Pick pick_;
};

/// Of a dense tensor on the host.
inline std::span<const uint8_t> bytes_of(const Tensor& tensor) {
  return {static_cast<const uint8_t*>(tensor.data_ptr()), static_cast<size_t>(tensor.nbytes())};
}

}  // namespace calotype
