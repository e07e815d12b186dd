#pragma once

#include "calotype/ops/resize.h"
#include "runtime/dispatch/pick.h"
#include "runtime/ops/operands.h"
#include "runtime/portable/resize_shape.h"

// The steps of resize() on image views, for its other forms.
namespace calotype::detail {

/// Throws unless the channels and sizes are ones that the kernels take. It reads no pixel.
void check_resize_views(const ImageView& source, const ImageView& output);

inline ResizeShape shape_between(const ImageView& source, const ImageView& output) {
  return {source.width, source.height, output.width, output.height};
}

/// For images on the host that have passed check_resize_views().
Work resize_work(const ImageView& source, const ResizeShape& shape, Filter filter);

/// 1 for each column and each row of the source that has a say in the result.
struct SourceInUse {
  std::vector<uint8_t> columns;
  std::vector<uint8_t> rows;
};

SourceInUse source_in_use(const ResizeShape& shape, Filter filter);

/// As place(), with the instruction set filled in. Throws if the schedule cannot run.
Placement place_resize(const Device& data, const Schedule& schedule);

inline bool is_vector_schedule(const Schedule& schedule) {
  return schedule.kind == ScheduleKind::simd || schedule.kind == ScheduleKind::parallel;
}

/// Trusts that the checks have passed, that the two do not overlap, and that `auto` has been
/// picked. With a `channel`, that one of the source is resized, and not its gray. On a vector
/// schedule, source and output may both be RGB.
Schedule resize_on_cpu(const ImageView& source, const MutableImageView& output,
                       const ResizeShape& shape, const ResizeOptions& options,
                       std::optional<int> channel = std::nullopt);

/// Of an (H, W, C) tensor as if it were dense.
MutableImageView dense_view_of(const Tensor& image);
/// Nothing if the kernel cannot take its strides.
std::optional<MutableImageView> view_of(const Tensor& image);

/// As (H, W, C).
template <typename Byte>
Tensor tensor_of(const BasicImageView<Byte>& image) {
  return wrap(image.data, {image.height, image.width, image.channels},
              Dims{image.stride, image.channels, 1});
}

}  // namespace calotype::detail
