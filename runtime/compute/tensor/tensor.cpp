// Making a tensor, and reaching its elements.

#include "calotype/tensor/tensor.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cstdlib>
#include <functional>
#include <numeric>

#include "calotype/core/error.h"
#include "runtime/compute/gpu/gpu.h"

namespace calotype {
namespace {

using detail::refuse;

/// Afterwards no offset within the tensor, nor twice one, can overflow.
void check_strides(const Dims& shape, const Dims& strides, int element_size) {
  if (strides.size() != shape.size()) {
    refuse(fmt::format("the strides {} do not match the shape {}", to_string(strides),
                       to_string(shape)));
  }
  double reach = 0;
  for (int k = 0; k < shape.size(); ++k) {
    reach += std::abs(static_cast<double>(strides[k])) *
             static_cast<double>(std::max<int64_t>(shape[k] - 1, 1));
  }
  if (reach * element_size > 0x1p60) {
    throw Error(ErrorCode::too_large, fmt::format("the shape {} with strides {} is too large",
                                                  to_string(shape), to_string(strides)));
  }
}

/// Null if there is no memory.
std::shared_ptr<void> allocate_on_host(size_t bytes) {
  constexpr size_t huge_page = 2 << 20;
  constexpr size_t cache_line = 64;
  const bool large = bytes >= 2 * huge_page;
  void* data = nullptr;
  if (posix_memalign(&data, large ? huge_page : cache_line, std::max<size_t>(bytes, 1)) != 0) {
    return nullptr;
  }
  if (large) {
    madvise(data, bytes, MADV_HUGEPAGE);
  }
  return {data, [](void* memory) { std::free(memory); }};
}

}  // namespace

Tensor::Tensor(const TensorMemory& memory)
    : data_(static_cast<std::byte*>(memory.data)),
      dtype_(memory.dtype),
      writable_(memory.writable),
      device_(memory.device),
      shape_(memory.shape),
      owner_(memory.owner) {
  const int64_t count = detail::count_elements(shape_, element_size());
  strides_ = memory.strides.empty() ? detail::dense_strides(shape_) : memory.strides;
  check_strides(shape_, strides_, element_size());
  if (count > 0 && data_ == nullptr) {
    refuse(fmt::format("a tensor of shape {} cannot view a null pointer", to_string(shape_)));
  }
  if (count > 0 && reinterpret_cast<uintptr_t>(data_) % element_size() != 0) {
    refuse(
        fmt::format("{} elements must be aligned to {} bytes", long_name(dtype_), element_size()));
  }
}

TensorMemory Tensor::memory() const {
  return {data_, dtype_, shape_, strides_, writable_, owner_, device_};
}

Tensor empty(const Dims& shape, const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(DType::f32);
  const Device device = options.device.value_or(Device());
  const size_t bytes = detail::count_elements(shape, size_of(dtype)) * size_of(dtype);
  const std::shared_ptr<void> memory =
      device.is_cpu() ? allocate_on_host(bytes) : detail::gpu_of(device).allocate(bytes);
  if (!memory) {
    throw Error(ErrorCode::too_large, fmt::format("not enough memory for {} of shape {} ({} bytes)",
                                                  long_name(dtype), to_string(shape), bytes));
  }
  return Tensor(
      {.data = memory.get(), .dtype = dtype, .shape = shape, .owner = memory, .device = device});
}

int64_t Tensor::numel() const {
  return std::accumulate(shape_.begin(), shape_.end(), int64_t{1}, std::multiplies());
}

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  for (int k = dim() - 1; k >= 0; --k) {
    if (shape_[k] != 1 && strides_[k] != expected) {
      return numel() == 0;
    }
    expected *= shape_[k];
  }
  return true;
}

Tensor Tensor::empty_on_host(DType dtype) const {
  return empty(shape_, dtype);
}

int64_t Tensor::offset_along(int axis, int64_t index) const {
  const int64_t size = shape_[axis];
  if (index < -size || index >= size) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("index {} is out of range for axis {} of size {}", index, axis, size));
  }
  return (index < 0 ? index + size : index) * strides_[axis];
}

int64_t Tensor::offset_of(const Dims& position) const {
  if (!device_.is_cpu()) {
    refuse(fmt::format("at() cannot reach a tensor on {}; use item() or cpu()", name(device_)));
  }
  if (position.size() != dim()) {
    throw Error(ErrorCode::out_of_range, fmt::format("{} is no position in the shape {}",
                                                     to_string(position), to_string(shape_)));
  }
  int64_t offset = 0;
  for (int k = 0; k < dim(); ++k) {
    offset += offset_along(k, position[k]);
  }
  return offset;
}

Scalar Tensor::only_element() const {
  if (numel() != 1) {
    refuse(fmt::format("item() needs one element, but the shape is {}", to_string(shape_)));
  }
  if (!device_.is_cpu()) {
    return cpu().only_element();
  }
  if (dtype_ == DType::boolean) {
    return *data_ != std::byte{0};
  }
  return detail::with_type(dtype_, [this]<typename T>(T) { return Scalar(*data<const T>()); });
}

void Tensor::check_access(DType dtype, bool writes) const {
  if (dtype != dtype_) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("the tensor holds {}, not {}", long_name(dtype_), long_name(dtype)));
  }
  if (writes && !writable_) {
    refuse("the tensor is read-only; ask for a const type");
  }
}

}  // namespace calotype
