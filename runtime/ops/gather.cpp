#include "calotype/ops/gather.h"

#include "runtime/ops/gather_steps.h"

namespace calotype {
namespace {

using detail::Named;

Dims result_shape(const Tensor& source, std::span<const Named> indices) {
  return detail::gathered_shape(detail::index_shape({"the source", &source}, indices),
                                source.shape(), indices.size());
}

Schedule run(const Tensor& out, const Tensor& source, std::span<const Named> indices,
             const Schedule& schedule) {
  detail::check_output("gather", out, result_shape(source, indices), source.dtype());
  detail::check_apart("gather", out, {"the source", &source});
  detail::check_same_device("gather", out, {"the source", &source});
  for (const Named& index : indices) {
    detail::check_same_device("gather", out, index);
    detail::check_apart("gather", out, index);
  }
  return run_picked(detail::gather_work(out, source, indices), schedule,
                    [&](const Schedule& picked) {
                      detail::check_indices(source, indices, picked);
                      return detail::gather_unchecked(out, source, indices, picked);
                    });
}

Tensor run(const Tensor& source, std::span<const Named> indices, const Schedule& schedule) {
  const Tensor out = empty(result_shape(source, indices), {source.dtype(), source.device()});
  run(out, source, indices, schedule);
  return out;
}

}  // namespace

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
