// Gather's last step: running the kernel.

#include <atomic>

#include "calotype/tensor/factories.h"
#include "runtime/compute/tensor/overlap.h"
#include "runtime/compute/tensor/planes.h"
#include "runtime/kernels/gather_steps.h"
#include "runtime/kernels/wide_indices.h"
#include "runtime/portable/array_rules.h"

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

/// Gather's AVX-512 variants have the fused loop of generators/arrays/gather.cpp, which pays on an
/// Intel CPU or a Zen 5 that waits for memory. Elsewhere AVX2's blocks do, unless `tune` or the
/// caller chose. `run` is the number of indices in a row.
Schedule with_best_loop(const Schedule& schedule, [[maybe_unused]] const Tensor& source,
                        [[maybe_unused]] int64_t run) {
#ifdef __x86_64__
  // Zen 5 is the first of AMD's with this instruction. Its cache holds the lines of a shorter run.
  const bool fusing_pays = __builtin_cpu_is("intel")
                               ? source.nbytes() > 2 << 20
                               : __builtin_cpu_supports("avx512vp2intersect") &&
                                     source.nbytes() > 32 << 20 && run >= 1 << 18;
  if (!schedule.isa && widest_isa() == Isa::avx512 &&
      (schedule.kind == ScheduleKind::simd || schedule.kind == ScheduleKind::parallel) &&
      !fusing_pays) {
    return {schedule.kind, Isa::avx2};
  }
#endif
  return schedule;
}

/// Where a GPU reports a bad index; see generators/arrays/gather.cpp.
struct Flag {
  Tensor word;
  uint64_t ticket;
};

/// Everything is on the device that `schedule` is for. With a `flag`, the kernel checks the
/// indices.
Schedule gather_here(const Tensor& out, const Tensor& source, std::span<const Named> indices,
                     const Schedule& schedule, const Flag* flag) {
  static const VariantsByType checked("gather", "checked");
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
  const Variant& variant =
      choose_variant(flag == nullptr ? gather_variants(out, dense_rows) : checked[dtype],
                     dense_rows ? schedule : with_best_loop(schedule, source, first.width));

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
    const Buffer first_indices = plane.buffer(i, DType::i64);
    const Buffer second_indices = plane.buffer(j, DType::i64);
    const Buffer output = plane.buffer(to, dtype);
    const GatherArguments arguments{.source = windows.raw(),
                                    .origin = origin,
                                    .first = {first_indices.raw(), sizes[0], strides[0]},
                                    .second = {second_indices.raw(), sizes[1], strides[1]},
                                    .x_stride = start.x_stride,
                                    .y_stride = start.y_stride,
                                    .output = output.raw()};
    const auto launch = [&](const auto*... each) { run_variant(variant, out.device(), each...); };
    if (flag == nullptr) {
      arguments.pass_to(launch);
      return;
    }
    const int64_t i_lowest = lowest_index(*indices.front().tensor, sizes[0]);
    const int64_t j_lowest = lowest_index(*indices.back().tensor, sizes[1]);
    const Buffer word(flag->word.data<uint64_t>(), {{plane.width, 0}, {plane.height, 0}});
    arguments.pass_inputs_to([&](const auto*... inputs) {
      launch(inputs..., &i_lowest, &j_lowest, &flag->ticket, output.raw(), word.raw());
    });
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

Schedule gather_in_widest_words(const Tensor& out, const Tensor& source,
                                std::span<const Named> indices, const Schedule& schedule,
                                const Flag* flag) {
  // A GPU's thread moves one element, so rows go faster as wider ones.
  if (!out.device().is_cpu() && source.dim() > std::ssize(indices)) {
    if (const auto [wide_out, wide_source] = std::pair(in_words(out), in_words(source));
        wide_out && wide_source) {
      return gather_here(*wide_out, *wide_source, indices, schedule, flag);
    }
  }
  return gather_here(out, source, indices, schedule, flag);
}

}  // namespace

Work gather_work(const Tensor& out, const Tensor& source, std::span<const Named> indices) {
  int64_t run = 1;
  for (int k = source.dim() - 1; k >= std::ssize(indices) && source.stride(k) == run; --k) {
    run *= std::max<int64_t>(source.size(k), 1);
  }
  const int64_t bytes = gather_traffic(out.nbytes(), out.numel() / run);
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
  return gather_in_widest_words(out, source, indices, where.schedule, nullptr);
}

bool gather_and_check(const Tensor& out, const Tensor& source, std::span<const Named> indices) {
  // Far from any number that new memory is likely to hold.
  static std::atomic<uint64_t> tickets = 0x5bd1e995'00000000;
  const Flag flag{empty({}, {DType::u64, out.device()}), ++tickets};
  gather_in_widest_words(out, source, indices, {schedule_for(out.device().kind)}, &flag);
  return flag.word.item<uint64_t>() != flag.ticket;
}

}  // namespace calotype::detail
