// Gather's last step: running the kernel.

#include "calotype/tensor/factories.h"
#include "runtime/ops/gather_steps.h"
#include "runtime/ops/wide_indices.h"
#include "runtime/tensor/overlap.h"
#include "runtime/tensor/planes.h"

namespace calotype::detail {
namespace {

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

Variants gather_variants(const Tensor& out, bool dense_rows) {
  static const VariantsByType by_elements("gather", "elements");
  static const VariantsByType by_rows("gather", "rows");
  return (dense_rows ? by_rows : by_elements)[integer_dtype(out.element_size(), false)];
}

/// Everything is on the device that `schedule` is for.
Schedule gather_here(const Tensor& out, const Tensor& source, std::span<const Named> indices,
                     const Schedule& schedule) {
  const DType dtype = integer_dtype(out.element_size(), false);
  if (out.numel() == 0) {
    return schedule_of(choose_variant(gather_variants(out, false), schedule));
  }

  const Operands operands(out, source, indices);
  const Planes planes(
      {&out, &operands.i, &operands.j, &operands.start},
      is_wide(operands.i) && is_wide(operands.j) ? Planes::largest : widened_elements);
  const Plane first = planes.first();
  const bool dense_rows =
      std::ranges::equal(first.operands, std::array{1, 0, 0, 1}, {}, &Plane::Operand::x_stride);
  const Variant& variant = choose_variant(gather_variants(out, dense_rows), schedule);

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
    run_variant(variant, out.device(), windows.raw(), &origin, plane.buffer(i, DType::i64).raw(),
                &sizes.front(), &strides.front(), plane.buffer(j, DType::i64).raw(), &sizes.back(),
                &strides.back(), &start.x_stride, &start.y_stride, plane.buffer(to, dtype).raw());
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

Work gather_work(const Tensor& out, const Tensor& source, std::span<const Named> indices) {
  int64_t run = 1;
  for (int k = source.dim() - 1; k >= std::ssize(indices) && source.stride(k) == run; --k) {
    run *= std::max<int64_t>(source.size(k), 1);
  }
  // Each place that is visited costs a cache line.
  const int64_t bytes = std::max(2 * out.nbytes(), 64 * (out.numel() / run));
  int64_t copied = source.nbytes() + out.nbytes();
  for (const Named& index : indices) {
    copied += index.tensor->nbytes();
  }
  return {gather_variants(out, run > 1), bytes, copied, out.device().kind};
}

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
