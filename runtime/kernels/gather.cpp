#include "calotype/ops/gather.h"

#include "runtime/kernels/gather_steps.h"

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

Schedule run(const Tensor& out, const Tensor& source, std::span<const Named> indices,
             const Schedule& schedule, bool is_new = false) {
  detail::check_output("gather", out, detail::gathered_shape(source, indices), source.dtype());
  detail::check_apart("gather", out, {"the source", &source});
  detail::check_same_device("gather", out, {"the source", &source});
  for (const Named& index : indices) {
    detail::check_same_device("gather", out, index);
    detail::check_apart("gather", out, index);
  }
  return run_picked(detail::gather_work(out, source, indices), schedule,
                    [&](const Schedule& picked) {
                      if (!out.device().is_cpu() && out.numel() > 0 && source.numel() > 0) {
                        return run_on_gpu(out, source, indices, picked, is_new);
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
