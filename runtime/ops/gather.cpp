#include "calotype/ops/gather.h"

#include <atomic>

#include "runtime/ops/gather_steps.h"

namespace calotype {
namespace {

using detail::Named;

Schedule run_on_gpu(const Tensor& out, const Tensor& source, std::span<const Named> indices,
                    const Schedule& schedule, bool is_new) {
  const detail::Placement where = detail::place("gather", out.device(), schedule);
  // A bad index must leave the caller's output as it was.
  const Tensor result = is_new ? out : empty(out.shape(), {out.dtype(), out.device()});
  if (!detail::gather_and_check(result, source, indices)) {
    detail::check_indices(source, indices, schedule);
  }
  if (!is_new) {
    out.copy_(result);
  }
  return {where.schedule.kind};
}

/// Few enough to stay in the L2 cache between their check and their use.
constexpr int64_t piece_indices = 1 << 13;

bool pays_to_check_in_pieces(const Tensor& out, std::span<const Named> indices,
                             const Schedule& schedule) {
  constexpr int64_t least_pieces = 16;
  const auto is_like_out = [&](const Named& index) {
    return index.tensor->shape() == out.shape() && index.tensor->is_contiguous();
  };
  return out.numel() >= least_pieces * piece_indices && out.is_contiguous() &&
         (schedule.kind == ScheduleKind::simd || schedule.kind == ScheduleKind::parallel) &&
         std::ranges::all_of(indices, is_like_out);
}

/// Reads the indices from memory once, and not twice. Gives nothing if one is out of range, and
/// then a part of `out` may have been written.
std::optional<Schedule> check_and_gather_in_pieces(const Tensor& out, const Tensor& source,
                                                   std::span<const Named> indices,
                                                   const Schedule& schedule) {
  const Schedule alone{ScheduleKind::simd, schedule.isa};
  Schedule ran = schedule;
  std::atomic<bool> in_range = true;
  const auto run_piece = [&](size_t number, int /*slot*/) {
    const auto first = static_cast<int64_t>(number) * piece_indices;
    const auto piece_of = [&](const Tensor& whole) {
      return whole.flatten().slice(0, first, first + piece_indices);
    };
    const std::array pieces = {piece_of(*indices.front().tensor), piece_of(*indices.back().tensor)};
    for (int axis = 0; axis < std::ssize(indices); ++axis) {
      if (!in_range || !detail::is_in_range(pieces.at(axis), source.size(axis), alone)) {
        in_range = false;
        return;
      }
    }
    const std::array named = {Named{{}, &pieces.front()}, Named{{}, &pieces.back()}};
    const Schedule own = detail::gather_unchecked(piece_of(out), source,
                                                  std::span(named).first(indices.size()), alone);
    if (number == 0) {
      ran.isa = own.isa;
    }
  };
  parallel_for((out.numel() - 1) / piece_indices + 1,
               schedule.kind == ScheduleKind::parallel ? threads() : 1, run_piece);
  return in_range ? std::optional(ran) : std::nullopt;
}

Schedule run(const Tensor& out, const Tensor& source, std::span<const Named> indices,
             const Schedule& schedule, bool is_new = false) {
  detail::check_output("gather", out, detail::gathered_shape(source, indices), source.dtype());
  detail::check_apart("gather", out, {"the source", &source});
  detail::check_same_device("gather", out, {"the source", &source});
  for (const Named& index : indices) {
    detail::check_same_device("gather", out, index);
    detail::check_apart("gather", out, index);
  }
  return run_picked(
      detail::gather_work(out, source, indices), schedule, [&](const Schedule& picked) {
        if (!out.device().is_cpu() && out.numel() > 0 && source.numel() > 0) {
          return run_on_gpu(out, source, indices, picked, is_new);
        }
        if (is_new && pays_to_check_in_pieces(out, indices, picked)) {
          if (const auto ran = check_and_gather_in_pieces(out, source, indices, picked)) {
            return *ran;
          }
        }
        detail::check_indices(source, indices, picked);
        return detail::gather_unchecked(out, source, indices, picked);
      });
}

Tensor run(const Tensor& source, std::span<const Named> indices, const Schedule& schedule) {
  const Tensor out =
      empty(detail::gathered_shape(source, indices), {source.dtype(), source.device()});
  run(out, source, indices, schedule, true);
  return out;
}

}  // namespace

Dims detail::gathered_shape(const Tensor& source, std::span<const Named> indices) {
  return gathered_shape(index_shape({"the source", &source}, indices), source.shape(),
                        indices.size());
}

void detail::gather_into_new(const Tensor& out, const Tensor& source,
                             std::span<const Named> indices, const Schedule& schedule) {
  run(out, source, indices, schedule, true);
}

Tensor gather(const Tensor& source, const Tensor& i, const Schedule& schedule) {
  return run(source, std::array{Named{"i", &i}}, schedule);
}

Tensor gather(const Tensor& source, const Tensor& i, const Tensor& j, const Schedule& schedule) {
  return run(source, std::array{Named{"i", &i}, Named{"j", &j}}, schedule);
}

Schedule gather_out(const Tensor& out, const Tensor& source, const Tensor& i,
                    const Schedule& schedule) {
  return run(out, source, std::array{Named{"i", &i}}, schedule);
}

Schedule gather_out(const Tensor& out, const Tensor& source, const Tensor& i, const Tensor& j,
                    const Schedule& schedule) {
  return run(out, source, std::array{Named{"i", &i}, Named{"j", &j}}, schedule);
}

}  // namespace calotype
