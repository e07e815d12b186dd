#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calotype/core/api.h"
#include "calotype/gpu/device.h"
#include "calotype/tensor/dims.h"
#include "calotype/tensor/dtype.h"
#include "calotype/tensor/scalar.h"

// Tensor: a strided view of memory on the CPU or a GPU.
namespace calotype {

/// Memory that a tensor is to view. See Tensor's constructor.
struct TensorMemory {
  /// The element at position (0, 0, ...), aligned to its size.
  void* data = nullptr;
  DType dtype = DType::f32;
  Dims shape = {};
  /// In elements; they may be negative or zero. Empty means C order.
  Dims strides = {};
  bool writable = true;
  /// Kept until the last view is gone. Without one, the memory must outlive every view.
  std::shared_ptr<const void> owner = nullptr;
  /// On a GPU, `data` is an address there, such as PyTorch's data_ptr().
  Device device = {};
};

/// A type, a device, both or neither: `DType::u8`, `"cuda"`, `{DType::u8, "cuda"}`.
struct TensorOptions {
  // NOLINTBEGIN(misc-explicit-constructor): each is to be given bare
  TensorOptions() = default;
  TensorOptions(DType type, std::optional<Device> where = std::nullopt)
      : dtype(type), device(where) {}
  template <std::convertible_to<Device> Where>
  TensorOptions(const Where& where) : device(where) {}
  // NOLINTEND(misc-explicit-constructor)

  /// With these for what is not set.
  [[nodiscard]] TensorOptions or_else(DType type, const Device& where = {}) const {
    return {dtype.value_or(type), device.value_or(where)};
  }

  std::optional<DType> dtype;
  std::optional<Device> device;
};

/// A view of an array. As in PyTorch, copies of a Tensor share its elements, `const` applies to the
/// view and not to them, and a negative dimension or index counts from the end.
class CALOTYPE_API Tensor {
 public:
  /// Of shape (0,).
  Tensor() = default;
  /// Copies nothing: writes show on both sides.
  explicit Tensor(const TensorMemory& memory);
  // No move, which would leave a pointer without its owner.
  Tensor(const Tensor&) = default;
  /// Assigning to a variable makes it another view. Assigning to `x[0]` writes the elements.
  Tensor& operator=(const Tensor&) & = default;
  // NOLINTBEGIN(misc-unconventional-assign-operator, *-self-assignment, *-member-function-const)
  void operator=(const Tensor& source) && { copy_(source); }
  void operator=(Scalar value) && { fill_(value); }
  // NOLINTEND(misc-unconventional-assign-operator, *-self-assignment, *-member-function-const)
  ~Tensor() = default;

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Dims& shape() const& { return shape_; }
  [[nodiscard]] const Dims& strides() const& { return strides_; }
  // A loop over `x.t().shape()` outlives the view.
  [[nodiscard]] Dims shape() const&& { return shape_; }
  [[nodiscard]] Dims strides() const&& { return strides_; }
  [[nodiscard]] int dim() const { return shape_.size(); }
  [[nodiscard]] int64_t size(int dim) const { return shape_[axis(dim)]; }
  [[nodiscard]] int64_t stride(int dim) const { return strides_[axis(dim)]; }
  [[nodiscard]] int64_t numel() const;
  [[nodiscard]] int element_size() const { return size_of(dtype_); }
  [[nodiscard]] int64_t nbytes() const { return numel() * element_size(); }
  [[nodiscard]] bool is_contiguous() const;
  [[nodiscard]] bool is_writable() const { return writable_; }

  /// The element at position (0, 0, ...), unchecked.
  [[nodiscard]] void* data_ptr() const { return data_; }
  /// The same, if T is the tensor's type; on a GPU too, where the host must not use it.
  /// A read-only tensor needs a const T.
  template <Element T>
  [[nodiscard]] T* data() const {
    check_access(dtype_of<T>, !std::is_const_v<T>);
    return reinterpret_cast<T*>(data_);
  }
  /// For a tensor on the CPU.
  template <Element T>
  [[nodiscard]] T& at(const Dims& position) const {
    return data<T>()[offset_of(position)];
  }
  /// The only element, converted.
  template <Element T>
  [[nodiscard]] T item() const {
    return only_element().to<T>();
  }
  /// Every element in C order, converted.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    const Tensor dense = empty_on_host(dtype_of<T>).copy_(*this);
    return std::vector<T>(dense.data<const T>(), dense.data<const T>() + numel());
  }

  // Views, which share the elements.

  /// Python's [start:stop:step] along one dimension.
  [[nodiscard]] Tensor slice(int dim, std::optional<int64_t> start,
                             std::optional<int64_t> stop = std::nullopt, int64_t step = 1) const;
  [[nodiscard]] Tensor select(int dim, int64_t index) const;
  [[nodiscard]] Tensor operator[](int64_t index) const { return select(0, index); }
  [[nodiscard]] Tensor flip(int dim) const { return slice(dim, std::nullopt, std::nullopt, -1); }
  [[nodiscard]] Tensor transpose(int first, int second) const;
  [[nodiscard]] Tensor permute(const Dims& order) const;
  /// With the dimensions in reverse.
  [[nodiscard]] Tensor t() const;
  [[nodiscard]] Tensor unsqueeze(int dim) const;
  /// Without `dim` if its size is 1; without an argument, without all such dimensions.
  [[nodiscard]] Tensor squeeze(std::optional<int> dim = std::nullopt) const;
  /// Broadcasts. A size of -1 stays as it is.
  [[nodiscard]] Tensor expand(const Dims& shape) const;
  /// One size may be -1. Throws if the strides allow no view.
  [[nodiscard]] Tensor view(const Dims& shape) const;

  // These return the tensor or a view where that will do, and else a copy.

  [[nodiscard]] Tensor reshape(const Dims& shape) const;
  [[nodiscard]] Tensor flatten() const { return reshape({numel()}); }
  [[nodiscard]] Tensor contiguous() const { return is_contiguous() ? *this : clone(); }
  /// Integers wrap. Floats drop their fraction and stop at an integer type's limits; NaN gives 0.
  [[nodiscard]] Tensor to(const TensorOptions& options) const;
  [[nodiscard]] Tensor cpu() const { return to(Device()); }

  /// A copy in C order.
  [[nodiscard]] Tensor clone() const;

  // NOLINTBEGIN(readability-identifier-naming, modernize-use-nodiscard): PyTorch's names
  /// Broadcasts and converts `source`, which may overlap this tensor or be on another device.
  Tensor copy_(const Tensor& source) const;
  Tensor fill_(Scalar value) const;
  // NOLINTEND(readability-identifier-naming, modernize-use-nodiscard)

  /// What the constructor would need to make this view.
  [[nodiscard]] TensorMemory memory() const;

 private:
  [[nodiscard]] int axis(int64_t dim) const { return shape_.place_of(dim); }
  [[nodiscard]] Tensor empty_on_host(DType dtype) const;
  [[nodiscard]] int64_t offset_along(int axis, int64_t index) const;
  [[nodiscard]] int64_t offset_of(const Dims& position) const;
  [[nodiscard]] Scalar only_element() const;
  [[nodiscard]] std::optional<Tensor> try_view(const Dims& shape) const;
  void check_access(DType dtype, bool writes) const;
  void advance(int64_t elements);

  std::byte* data_ = nullptr;
  DType dtype_ = DType::f32;
  bool writable_ = true;
  Device device_;
  Dims shape_ = {0};
  Dims strides_ = {1};
  std::shared_ptr<const void> owner_;
};

/// Views `data` without a copy. The result is read-only if T is const.
template <Element T>
Tensor wrap(T* data, const Dims& shape, const Dims& strides = {}, const Device& device = {}) {
  return Tensor({const_cast<std::remove_const_t<T>*>(data), dtype_of<T>, shape, strides,
                 !std::is_const_v<T>, nullptr, device});
}

/// New memory in C order, not cleared. On the CPU it asks for huge pages from 4 MiB on.
CALOTYPE_API Tensor empty(const Dims& shape, const TensorOptions& options = {});

/// As PyTorch prints it. Past 1000 elements only the edges are shown.
CALOTYPE_API std::string to_string(const Tensor& tensor);
CALOTYPE_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace calotype
