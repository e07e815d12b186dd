#include "calotype/ops/gather_steps.h"

#include <fmt/core.h>

#include <atomic>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "calotype/tensor/copy.h"
#include "calotype/tensor/factories.h"
#include "calotype/tensor/halide_buffer.h"
#include "calotype/tensor/overlap.h"
#include "calotype/tensor/slabs.h"

namespace calotype::detail {
namespace {

/// The kernels take int64 indices. Others are widened a plane of this size at a time, on the stack.
constexpr int64_t widened_elements = 4096;
using Widened = std::array<int64_t, widened_elements>;

/// Once in range, a uint64 is an int64.
bool is_wide(const Tensor& index) {
  return index.element_size() == sizeof(int64_t);
}

/// Copies into `storage` without gaps, and without repeating what is broadcast.
Plane::Operand widen(const Plane& plane, const Plane::Operand& narrow, DType dtype,
                     Widened& storage) {
  const int64_t width = narrow.x_stride == 0 ? 1 : plane.width;
  const int64_t height = narrow.y_stride == 0 ? 1 : plane.height;
  const Plane::Operand wide{reinterpret_cast<std::byte*>(storage.data()), width > 1 ? 1 : 0,
                            height > 1 ? width : 0};
  copier_for(DType::i64, dtype)({width, height, {wide, narrow}});
  return wide;
}

/// A GPU has no stack for that, and widens the whole of it.
Tensor wide_if_on_gpu(const Tensor& index) {
  return index.device().is_cpu() || is_wide(index) ? index : index.to(DType::i64);
}

/// Sets `*outside`, which is on `device`, to 0 unless one of the dense indices is out of range.
void count_outside(const Variant& variant, const Device& device, const Buffer& indices,
                   bool may_be_negative, int64_t size, uint64_t* outside) {
  const int64_t lowest = may_be_negative ? -size : 0;
  const int64_t highest = size - 1;
  run_variant(variant, device, indices.raw(), &lowest, &highest, Buffer(outside, {}).raw());
}

const Variant& checker_for(const Schedule& schedule, bool worth_threads) {
  static const Variants variants = variants_of("gather", "i64", "check");
  return choose_variant(variants, schedule, worth_threads);
}

/// One word for each index, or each 2^30 of it, is all that comes back to the host.
bool are_in_range_on_gpu(const Tensor& source, std::span<const Named> indices) {
  const Device device = indices[0].tensor->device();
  const Variant& variant = checker_for({schedule_for(device.kind)}, false);
  int64_t pieces = 0;
  for (const Named& index : indices) {
    pieces += (index.tensor->numel() - 1) / Planes::largest + 1;
  }
  const Tensor counts = empty({pieces}, {DType::u64, device});
  uint64_t* next = counts.data<uint64_t>();
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    const Tensor& index = *indices[axis].tensor;
    const Tensor dense = wide_if_on_gpu(index).contiguous();
    Planes({&dense}).for_each(ScheduleKind::simd, [&](const Plane& plane) {
      count_outside(variant, device, Buffer(plane.operands[0].data, DType::i64, {{plane.width, 1}}),
                    !is_unsigned(index.dtype()), source.size(axis), next++);
    });
  }
  return std::ranges::max(counts.to_vector<uint64_t>()) == 0;
}

bool is_in_range(const Tensor& index, int64_t size, const Schedule& schedule) {
  const Variant& variant = checker_for(schedule, index.numel() >= least_parallel_bytes / 8);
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
        uint64_t outside = 0;
        count_outside(variant, {}, Buffer(dense.data, DType::i64, {{count, 1}}),
                      !is_unsigned(index.dtype()), size, &outside);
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

/// Each operand of the kernel, broadcast to the output's shape.
struct Operands {
  Operands(const Tensor& out, const Tensor& source, std::span<const Named> indices)
      : i(wide_if_on_gpu(*indices.front().tensor)),
        j(indices.size() == 1 ? i : wide_if_on_gpu(*indices.back().tensor)),
        start(source) {
    for (size_t k = 0; k < indices.size(); ++k) {
      start = start[0];
    }
    for (int k = 0; k < start.dim(); ++k) {
      i = i.unsqueeze(-1);
      j = j.unsqueeze(-1);
    }
    for (Tensor* operand : {&i, &j, &start}) {
      *operand = operand->expand(out.shape());
    }
  }

  Tensor i;
  /// The same as `i` if there is only one index.
  Tensor j;
  /// What the result would be if every index were 0.
  Tensor start;
};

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
  if (!indices[0].tensor->device().is_cpu() && are_in_range_on_gpu(source, indices)) {
    return;
  }
  // Indices on the host are checked there, which spares a wait for the device.
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int64_t size = source.size(static_cast<int>(axis));
    const Tensor index = indices[axis].tensor->cpu();
    if (!is_in_range(index, size, where.device.is_cpu() ? schedule : Schedule())) {
      report_first_outside({indices[axis].name, &index}, axis, size);
    }
  }
}

namespace {

/// Everything is on the device that `schedule` is for.
Schedule gather_here(const Tensor& out, const Tensor& source, std::span<const Named> indices,
                     const Schedule& schedule) {
  static const VariantsByType by_elements("gather", "elements");
  static const VariantsByType by_rows("gather", "rows");
  const DType dtype = integer_dtype(out.element_size(), false);
  if (out.numel() == 0) {
    return schedule_of(choose_variant(by_elements[dtype], schedule, false));
  }

  const Operands operands(out, source, indices);
  const Planes planes(
      {&out, &operands.i, &operands.j, &operands.start},
      is_wide(operands.i) && is_wide(operands.j) ? Planes::largest : widened_elements);
  const Plane first = planes.first();
  const bool dense_rows =
      std::ranges::equal(first.operands, std::array{1, 0, 0, 1}, {}, &Plane::Operand::x_stride);
  // Each place that is visited costs a cache line.
  const int64_t places = out.numel() / (dense_rows ? first.width : 1);
  const bool worth_threads = std::max(out.nbytes() / 32, places) >= least_parallel_bytes / 64;
  const Variant& variant =
      choose_variant((dense_rows ? by_rows : by_elements)[dtype], schedule, worth_threads);

  const Reach reach = reach_of(source);
  const std::byte* lowest =
      static_cast<std::byte*>(source.data_ptr()) + reach.lowest * size_of(dtype);
  const bool pairs = indices.size() == 2;
  const std::array<int64_t, 2> sizes = {source.size(0), pairs ? source.size(1) : 0};
  const std::array<int64_t, 2> strides = {source.stride(0), pairs ? source.stride(1) : 0};

  planes.for_each(variant.schedule, [&](const Plane& plane) {
    std::array<Widened, 2> storage;
    auto [to, i, j, start] = plane.operands;
    if (!is_wide(operands.i)) {
      i = widen(plane, i, operands.i.dtype(), storage[0]);
    }
    if (!is_wide(operands.j)) {
      j = pairs ? widen(plane, j, operands.j.dtype(), storage[1]) : i;
    }
    const int64_t origin = (start.data - lowest) / size_of(dtype);
    const Buffer windows = windows_over(lowest, dtype, reach.highest - reach.lowest);
    run_variant(variant, out.device(), windows.raw(), &origin, Buffer(plane, i, DType::i64).raw(),
                &sizes.front(), &strides.front(), Buffer(plane, j, DType::i64).raw(), &sizes.back(),
                &strides.back(), &start.x_stride, &start.y_stride, Buffer(plane, to, dtype).raw());
  });
  return schedule_of(variant);
}

/// The same memory with its last dimension in 8-byte words, if it divides into them.
std::optional<Tensor> in_words(const Tensor& tensor) {
  const int64_t per_word = 8 / tensor.element_size();
  TensorMemory memory = tensor.memory();
  if (memory.strides[-1] != 1 || memory.shape[-1] % per_word != 0 ||
      reinterpret_cast<uintptr_t>(memory.data) % 8 != 0) {
    return std::nullopt;
  }
  for (int k = 0; k + 1 < tensor.dim(); ++k) {
    if (memory.strides[k] % per_word != 0) {
      return std::nullopt;
    }
    memory.strides[k] /= per_word;
  }
  memory.shape[-1] /= per_word;
  memory.dtype = DType::u64;
  return Tensor(memory);
}

}  // namespace

Schedule gather_unchecked(const Tensor& out, const Tensor& source, std::span<const Named> indices,
                          const Schedule& schedule) {
  const Placement where = place("gather", out.device(), schedule);
  if (where.device != out.device()) {
    const Tensor result = empty_like(out, where.device);
    const Tensor i = indices.front().tensor->to(where.device);
    const Tensor j = indices.size() == 1 ? i : indices.back().tensor->to(where.device);
    const std::array moved = {Named{{}, &i}, Named{{}, &j}};
    const Schedule ran = gather_unchecked(result, source.to(where.device),
                                          std::span(moved).first(indices.size()), schedule);
    out.copy_(result);
    return ran;
  }
  // A GPU's thread moves one element, so rows go faster as wider ones.
  if (!where.device.is_cpu() && source.dim() > std::ssize(indices)) {
    if (const auto [wide_out, wide_source] = std::pair(in_words(out), in_words(source));
        wide_out && wide_source) {
      return gather_here(*wide_out, *wide_source, indices, where.schedule);
    }
  }
  return gather_here(out, source, indices, where.schedule);
}

}  // namespace calotype::detail
