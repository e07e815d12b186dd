#pragma once

#include <vector>

#include "calotype/ops/resize.h"
#include "runtime/base/function_ref.h"
#include "runtime/compute/dispatch/pick.h"
#include "runtime/kernels/operands.h"
#include "runtime/portable/resize_shape.h"

// The steps of a resize. Every resize in the library comes here.
namespace calotype::detail {

/// Of resize_channels()'s result. Throws for images or a size that it does not take.
Dims resized_shape(const Tensor& images, Size size);

/// Throws unless the (H, W, C) image has pixels, and a size that the kernels take.
void check_picture(std::string_view caller, std::string_view role, const Tensor& image);

/// For (H, W, C) images whose last of 2 or 4 channels is the alpha.
Tensor multiplied_by_alpha(const Tensor& image);
Tensor divided_by_alpha(const Tensor& image);

/// One picture of a batch.
struct ResizeJob {
  /// (H, W, C) with any strides, and of the output's type. It has the output's channels, or is
  /// uint8 RGB for a gray output.
  Tensor source;
  ResizeShape shape;
  LumaWeights luma = cvtcolor_weights;

  /// A job is also the JobAt of a batch of one.
  const ResizeJob& operator()(int64_t /*image*/) const { return *this; }
};

using JobAt = FunctionRef<ResizeJob(int64_t)>;

/// Fills `out`, which is (N, H, W, C) with any strides. It checks nothing. Returns the schedule
/// that ran.
Schedule run_resize(const Tensor& out, JobAt job_at, Filter filter, const Schedule& schedule);

/// As run_resize(), in one launch. The tensors are on the host or on `device`.
void resize_on_gpu(const Tensor& out, JobAt job_at, Filter filter, const Device& device);

/// A short cut for one (H, W) or (H, W, C) picture with dense rows, since a thumbnail takes less
/// time than run_resize()'s steps. `out` has the picture's type and channels. It does nothing, and
/// returns false, unless the CPU can resize the picture in place and in one pass.
bool run_if_plain(const Tensor& out, const Tensor& image, Filter filter, const Schedule& schedule);

/// What run_resize() would pick a schedule by.
Work resize_work(const Tensor& out, JobAt job_at, Filter filter);

/// As place(), with the instruction set filled in. Throws if the schedule cannot run.
Placement place_resize(const Device& data, const Schedule& schedule);

/// 1 for each column and each row of the source that has a say in the result.
struct SourceInUse {
  std::vector<uint8_t> columns;
  std::vector<uint8_t> rows;
};

SourceInUse source_in_use(const ResizeSpec& spec);

/// As (H, W, C).
template <typename Byte>
Tensor tensor_of(const BasicImageView<Byte>& image) {
  return wrap(image.data, {image.height, image.width, image.channels},
              Dims{image.stride, image.channels, 1});
}

}  // namespace calotype::detail
