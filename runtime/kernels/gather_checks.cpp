// Gather's first steps: the shapes, and whether the indices are in range.

#include <fmt/core.h>

#include <atomic>

#include "calotype/core/error.h"
#include "runtime/compute/tensor/planes.h"
#include "runtime/compute/tensor/slabs.h"
#include "runtime/kernels/gather_steps.h"
#include "runtime/kernels/wide_indices.h"

namespace calotype::detail {
namespace {

bool is_in_range(const Tensor& index, int64_t size, const Schedule& schedule) {
  static const Variants checkers = variants_of("gather", "i64", "check");
  const Variant& variant = choose_variant(checkers, pick_by_rule(8 * index.numel(), schedule));
  const int64_t lowest = lowest_index(index, size);
  const int64_t highest = size - 1;
  const bool as_it_is = is_wide(index) && index.is_contiguous();
  std::atomic<bool> in_range = true;
  Planes({&index}, as_it_is ? Planes::largest : widened_elements)
      .for_each(variant.schedule, [&](const Plane& plane) {
        Widened storage;
        Plane::Operand dense = plane.operands[0];
        if (!as_it_is) {
          dense = widen(plane, dense, index.dtype(), storage);
        }
        const int64_t count =
            (plane.width - 1) * dense.x_stride + (plane.height - 1) * dense.y_stride + 1;
        uint64_t outside = 0;  // NOLINT(misc-const-correctness): the kernel writes it
        run_variant(variant, {}, Buffer(dense.data, DType::i64, {{count, 1}}).raw(), &lowest,
                    &highest, Buffer(&outside, {}).raw());
        if (outside > 0) {
          in_range = false;
        }
      });
  return in_range;
}

/// Narrows the search down until one element is left.
[[noreturn]] void report_first_outside(const Named& index, size_t axis, int64_t size) {
  Tensor suspect = *index.tensor;
  Dims position = suspect.shape();
  std::ranges::fill(position, 0);
  while (suspect.numel() > 1) {
    std::optional<Slab> guilty;
    for_each_slab(suspect.shape(), suspect.numel() / 2, [&](const Slab& slab) {
      if (!guilty && !is_in_range(slab.of(suspect), size, {})) {
        guilty = slab;
      }
    });
    if (!guilty) {
      throw Error(ErrorCode::conflict, fmt::format("gather: {} changed while in use", index.name));
    }
    suspect = guilty->of(suspect);
    std::ranges::transform(position, guilty->start, position.begin(), std::plus());
  }
  const std::string value = is_unsigned(suspect.dtype()) ? std::to_string(suspect.item<uint64_t>())
                                                         : std::to_string(suspect.item<int64_t>());
  throw Error(
      ErrorCode::out_of_range,
      fmt::format("gather: index {} at position {} of {} is out of range for axis {} of "
                  "size {}",
                  value, position.size() == 1 ? std::to_string(position[0]) : to_string(position),
                  index.name, axis, size));
}

}  // namespace

Dims index_shape(const Named& source, std::span<const Named> indices) {
  if (source.tensor->dim() < std::ssize(indices)) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("gather: {} has the shape {}, too few dimensions for {}", source.name,
                            to_string(source.tensor->shape()),
                            indices.size() == 1 ? "an index" : "two indices"));
  }
  for (const auto& [name, index] : indices) {
    if (!is_integer(index->dtype())) {
      throw Error(ErrorCode::wrong_type,
                  fmt::format("gather: indices must be integers, but {} is {}", name,
                              long_name(index->dtype())));
    }
  }
  const Dims& first = indices.front().tensor->shape();
  const Dims& last = indices.back().tensor->shape();
  Dims shape;
  for (int k = std::max(first.size(), last.size()); k > 0; --k) {
    const int64_t a = k <= first.size() ? first[first.size() - k] : 1;
    const int64_t b = k <= last.size() ? last[last.size() - k] : 1;
    if (a != b && a != 1 && b != 1) {
      throw Error(
          ErrorCode::invalid_argument,
          fmt::format("gather: the shapes {} of {} and {} of {} do not broadcast", to_string(first),
                      indices.front().name, to_string(last), indices.back().name));
    }
    shape.push_back(a == 1 ? b : a);
  }
  return shape;
}

Dims gathered_shape(const Dims& index_shape, const Dims& source, size_t index_count) {
  if (index_shape.size() + source.size() - index_count > max_dims) {
    throw Error(ErrorCode::too_large,
                fmt::format("gather: the result would have more than {} dimensions", max_dims));
  }
  Dims shape = index_shape;
  std::copy(source.begin() + index_count, source.end(), std::back_inserter(shape));
  return shape;
}

void check_indices(const Tensor& source, std::span<const Named> indices, const Schedule& schedule) {
  // As in NumPy, an index that is broadcast to nothing is not used.
  if (indices.front().tensor->numel() == 0 || indices.back().tensor->numel() == 0) {
    return;
  }
  const Placement where = place("gather", indices[0].tensor->device(), schedule);
  const bool has_checker = where.device.is_cpu() && !is_only_for_comparing(schedule.kind);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int64_t size = source.size(static_cast<int>(axis));
    const Tensor index = indices[axis].tensor->cpu();
    if (!is_in_range(index, size, has_checker ? schedule : Schedule())) {
      report_first_outside({indices[axis].name, &index}, axis, size);
    }
  }
}

}  // namespace calotype::detail
