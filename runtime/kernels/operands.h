#pragma once

#include <array>
#include <string_view>

#include "calotype/tensor/tensor.h"
#include "runtime/compute/dispatch/variants.h"

// What the kernels on tensors share: their checks, and finding a variant by type.
namespace calotype::detail {

/// A tensor, and what an error calls it.
struct Named {
  std::string_view name;
  const Tensor* tensor;
};

/// Throws unless `dtype` is one that square and average take.
void check_arithmetic(std::string_view kernel, DType dtype);

/// Throws unless the two have the same type and shape.
void check_alike(std::string_view kernel, const Named& first, const Named& second);

/// Throws unless `out` can be written and has this shape and type.
void check_output(std::string_view kernel, const Tensor& out, const Dims& shape, DType dtype);

/// Throws if `out` shares memory with the input.
void check_apart(std::string_view kernel, const Tensor& out, const Named& input);

/// Throws unless the input is on the output's device.
void check_same_device(std::string_view kernel, const Tensor& out, const Named& input);

struct Placement {
  /// Where the kernel runs. If the data is not there, it goes there and back.
  Device device;
  Schedule schedule;
};

/// Data on a GPU is worked on there. Data on the host goes where the schedule says. Throws if the
/// two disagree, or the device cannot be used.
Placement place(std::string_view kernel, const Device& data, const Schedule& schedule);

/// Saves a small call from searching the table by name.
class VariantsByType {
 public:
  explicit VariantsByType(std::string_view kernel, std::string_view method = {});

  /// Empty if there are none.
  [[nodiscard]] Variants operator[](DType dtype) const { return rows_[static_cast<size_t>(dtype)]; }

 private:
  std::array<Variants, dtype_count> rows_;
};

}  // namespace calotype::detail
