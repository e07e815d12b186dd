// The members of Tensor that copy and convert elements.

#include "runtime/compute/tensor/copy.h"

#include "calotype/core/thread_pool.h"
#include "calotype/tensor/factories.h"
#include "runtime/compute/tensor/on_device.h"
#include "runtime/compute/tensor/overlap.h"

namespace calotype {
namespace detail {
namespace {

template <typename To, typename From>
void copy_plane(const Plane& plane) {
  // Someone else's bool may be any byte.
  using Stored = std::conditional_t<std::same_as<From, bool>, uint8_t, From>;
  const auto value = [](Stored stored) { return convert<To>(convert<From>(stored)); };
  Plane::Operand to = plane.operands[0];
  Plane::Operand from = plane.operands[1];
  int64_t width = plane.width;
  int64_t height = plane.height;
  // A row of three channels would be all overhead.
  if (width <= 4 && height > width) {
    std::swap(width, height);
    std::swap(to.x_stride, to.y_stride);
    std::swap(from.x_stride, from.y_stride);
  }
  for (int64_t y = 0; y < height; ++y) {
    To* out = reinterpret_cast<To*>(to.data) + y * to.y_stride;
    const Stored* in = reinterpret_cast<const Stored*>(from.data) + y * from.y_stride;
    if (to.x_stride == 1 && from.x_stride == 1) {
      std::transform(in, in + width, out, value);
    } else if (std::same_as<To, From> && to.x_stride == 1 && from.x_stride == 0) {
      std::fill_n(out, width, value(*in));
    } else {
      for (int64_t x = 0; x < width; ++x) {
        out[x * to.x_stride] = value(in[x * from.x_stride]);
      }
    }
  }
}

}  // namespace

PlaneCopier copier_for(DType to, DType from) {
  return with_type(to, [from]<typename To>(To) {
    return with_type(from, []<typename From>(From) -> PlaneCopier { return copy_plane<To, From>; });
  });
}

}  // namespace detail

Tensor Tensor::copy_(const Tensor& source) const {
  constexpr int64_t plane_elements = 1 << 16;
  detail::check_writable(*this, "copy");
  if (device_ != source.device_) {
    detail::copy_across_devices(*this, source);
    return *this;
  }
  if (dtype_ == source.dtype_ && detail::is_same_view(*this, source)) {
    return *this;
  }
  const Tensor from = (detail::overlaps(*this, source) ? source.clone() : source).expand(shape_);
  if (!device_.is_cpu()) {
    detail::copy_on_device(*this, from);
    return *this;
  }
  const detail::PlaneCopier copy = detail::copier_for(dtype_, from.dtype_);
  detail::Planes({this, &from}, plane_elements)
      .for_each(nbytes() >= least_parallel_bytes ? ScheduleKind::parallel : ScheduleKind::simd,
                copy);
  return *this;
}

Tensor Tensor::fill_(Scalar value) const {
  value.check_fits(dtype_);
  detail::check_writable(*this, "fill");
  detail::with_type(dtype_, [&]<typename T>(T) {
    const T element = value.to<T>();
    device_.is_cpu() ? static_cast<void>(copy_(wrap(&element, {})))
                     : detail::fill_on_device(*this, &element);
  });
  return *this;
}

Tensor Tensor::clone() const {
  return empty(shape_, {dtype_, device_}).copy_(*this);
}

Tensor Tensor::to(const TensorOptions& options) const {
  const TensorOptions wanted = options.or_else(dtype_, device_);
  return wanted.dtype == dtype_ && wanted.device == device_
             ? *this
             : empty_like(*this, wanted).copy_(*this);
}

}  // namespace calotype
