#pragma once

#include <string_view>
#include <vector>

#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/tensor.h"

// The kernels that compare and tune know.
namespace calotype::measure {

/// A row of the table in kernels.cpp. Only those that other code singles out need a name here.
enum class Kernel : size_t { gather, square, average, resize };

using Tensors = std::vector<Tensor>;

struct KernelInfo {
  std::string_view name;
  DType usual_dtype;
  /// The elements of its standard cases' outputs.
  std::vector<int64_t> standard_sizes;

  // The rest is for an elementwise kernel, whose inputs have the output's shape and type.
  int inputs = 0;
  Schedule (*run)(const Tensor& out, const Tensors& inputs, const Schedule&) = nullptr;
  /// Writes the right result.
  void (*reference)(const Tensor& out, const Tensors& inputs) = nullptr;
};

std::vector<Kernel> all_kernels();
const KernelInfo& info_of(Kernel kernel);

/// Its error lists the valid names.
Kernel parse_kernel(std::string_view text);

inline std::string_view name(Kernel kernel) {
  return info_of(kernel).name;
}

inline bool is_elementwise(Kernel kernel) {
  return info_of(kernel).inputs > 0;
}

}  // namespace calotype::measure
