#include "calotype/ops/elementwise.h"

#include "calotype/tensor/factories.h"
#include "runtime/compute/dispatch/pick.h"
#include "runtime/compute/tensor/overlap.h"
#include "runtime/compute/tensor/planes.h"
#include "runtime/kernels/operands.h"
#include "runtime/portable/array_rules.h"

namespace calotype {
namespace {

using detail::Named;
using detail::Plane;

template <size_t... Input>
Schedule run_on(const detail::Placement& where, Variants variants, DType dtype, const Tensor& out,
                const std::array<Named, sizeof...(Input)>& inputs) {
  const Variant& variant = choose_variant(variants, where.schedule);
  const auto compute = [&](const Tensor& result, const auto&... operands) {
    detail::Planes({&result, &operands...}).for_each(variant.schedule, [&](const Plane& plane) {
      detail::run_variant(variant, where.device,
                          plane.buffer(plane.operands[1 + Input], dtype).raw()...,
                          plane.buffer(plane.operands[0], dtype).raw());
    });
  };
  if (where.device == out.device()) {
    compute(out, *inputs[Input].tensor...);
  } else {
    // The first input's copy takes the result.
    const std::array copies = {inputs[Input].tensor->to(where.device)...};
    compute(copies[0], copies[Input]...);
    out.copy_(copies[0]);
  }
  return schedule_of(variant);
}

/// `dtype` is the one that the variants were compiled for.
template <size_t... Input>
Schedule run(std::string_view kernel, Variants variants, DType dtype, const Schedule& schedule,
             const Tensor& out, const std::array<Named, sizeof...(Input)>& inputs) {
  const Tensor& first = *inputs[0].tensor;
  detail::check_arithmetic(kernel, first.dtype());
  detail::check_output(kernel, out, first.shape(), first.dtype());
  for (const Named& input : inputs) {
    detail::check_same_device(kernel, out, input);
    // An autoscheduler computes some elements twice, which goes wrong in place.
    if (is_autoscheduled(schedule.kind) || !detail::is_same_view(out, *input.tensor)) {
      detail::check_apart(kernel, out, input);
    }
  }
  const int64_t bytes = out.nbytes() * (1 + std::ssize(inputs));
  const Work work{variants, bytes, bytes, out.device().kind};
  return run_picked(work, schedule, [&](const Schedule& picked) {
    return run_on<Input...>(detail::place(kernel, out.device(), picked), variants, dtype, out,
                            inputs);
  });
}

}  // namespace

Tensor square(const Tensor& x, const Schedule& schedule) {
  const Tensor out = empty_like(x);
  square_out(out, x, schedule);
  return out;
}

Schedule square_out(const Tensor& out, const Tensor& x, const Schedule& schedule) {
  static const detail::VariantsByType variants("square");
  DType dtype = x.dtype();
  if (is_integer(dtype) && variants[dtype].empty()) {
    dtype = detail::with_other_sign(dtype);
  }
  return run<0>("square", variants[dtype], dtype, schedule, out, {{{"the input", &x}}});
}

Tensor average(const Tensor& a, const Tensor& b, const Schedule& schedule) {
  const Tensor out = empty_like(a);
  average_out(out, a, b, schedule);
  return out;
}

Schedule average_out(const Tensor& out, const Tensor& a, const Tensor& b,
                     const Schedule& schedule) {
  static const detail::VariantsByType variants("average");
  const std::array<Named, 2> inputs = {{{"a", &a}, {"b", &b}}};
  detail::check_alike("average", inputs[0], inputs[1]);
  return run<0, 1>("average", variants[a.dtype()], a.dtype(), schedule, out, inputs);
}

}  // namespace calotype
