#pragma once

#include <optional>

#include "calotype/core/thread_pool.h"
#include "calotype/tensor/factories.h"
#include "python/bindings/common.h"

// Turns the arguments of a kernel's call from Python into tensors.
namespace calotype::python {

/// Views anything that is like an array. It copies only lists, and elements that are unaligned or
/// byte-swapped.
Tensor tensor_from(nb::handle object);

inline std::vector<int64_t> numbers_from(nb::handle array) {
  // The copy is not worth starting the pool's threads for.
  const ThreadLimit alone(1);
  return tensor_from(array).to_vector<int64_t>();
}

inline Tensor tensor_of_numbers(const std::vector<int64_t>& numbers) {
  const ThreadLimit alone(1);
  return wrap(numbers.data(), {std::ssize(numbers)}).clone();
}

/// One call of a kernel: its operands as tensors, the CUDA stream, and the result's kind.
class Call {
 public:
  /// The result is of `lead`'s library, and a torch tensor's current stream is used.
  explicit Call(nb::handle lead);

  /// The object must outlive these three's results.
  Tensor input(nb::handle object);
  /// Lists and host arrays go to `device`.
  Tensor indices(nb::handle object, const Device& device);
  /// Nothing for None.
  std::optional<Tensor> output(nb::handle object);

  /// Memory for the result from PyTorch, if the lead is a torch tensor, and otherwise nothing. Only
  /// its own memory does PyTorch keep from reuse while another stream still reads it. Without a
  /// shape, the result is laid out as the lead is.
  std::optional<Tensor> new_torch_result(DType dtype, const std::optional<Dims>& shape = {});
  /// That memory, or else Calotype's.
  Tensor new_result(DType dtype, const Dims& shape, const Device& device) {
    const std::optional<Tensor> theirs = new_torch_result(dtype, shape);
    return theirs ? *theirs : empty(shape, {dtype, device});
  }

  /// The output if there is one, and otherwise `made`.
  nb::object finish(const Tensor& made);

 private:
  enum class Library : uint8_t { numpy, calotype, torch, other };

  static Library library_of(nb::handle object);
  void note(nb::handle object, const Tensor& tensor);

  nb::handle lead_;
  Library library_;
  std::optional<StreamGuard> stream_;
  /// Set if an operand's library does not order its work after our stream's.
  std::optional<Device> to_wait_for_;
  nb::handle out_;
  nb::object torch_result_;
  /// Stands in for an output that cannot be viewed.
  nb::object stand_in_;
};

}  // namespace calotype::python
