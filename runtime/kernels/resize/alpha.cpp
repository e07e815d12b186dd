#include "runtime/kernels/operands.h"
#include "runtime/kernels/resize/run.h"
#include "runtime/portable/halide_buffer.h"

namespace calotype::detail {
namespace {

Tensor weighed(const Tensor& image, bool divides) {
  static const VariantsByType variants("alpha");
  const Device device = image.device();
  const Tensor dense = image.contiguous();
  const Tensor out = empty(image.shape(), {image.dtype(), device});
  const auto buffer_of = [](const Tensor& each) {
    return Buffer(each.data_ptr(), each.dtype(),
                  {{each.size(2), 1}, {each.size(0) * each.size(1), each.size(2)}});
  };
  const Schedule schedule{device.is_cpu() ? ScheduleKind::simd : schedule_for(device.kind)};
  run_variant(choose_variant(variants[image.dtype()], schedule), device, buffer_of(dense).raw(),
              &divides, buffer_of(out).raw());
  return out;
}

}  // namespace

Tensor multiplied_by_alpha(const Tensor& image) {
  return weighed(image, false);
}

Tensor divided_by_alpha(const Tensor& image) {
  return weighed(image, true);
}

}  // namespace calotype::detail
