#pragma once

#include <cstdint>

#include "calotype/tensor/tensor.h"

// Tells whether two tensors share memory.
namespace calotype::detail {

/// The offsets, in elements from data_ptr(), of the lowest and the highest element.
struct Reach {
  int64_t lowest = 0;
  int64_t highest = 0;
};

/// `tensor` must not be empty.
Reach reach_of(const Tensor& tensor);

/// Whether each element of one is the same memory as that element of the other.
bool is_same_view(const Tensor& a, const Tensor& b);

/// Whether the two share a byte. Interleaved views, such as two columns of a matrix, do not. For
/// strides so tangled that telling would take long, the answer is yes.
bool overlaps(const Tensor& a, const Tensor& b);

/// Throws unless every element can be written: not read-only, and none repeated as by expand().
void check_writable(const Tensor& output, std::string_view caller);

}  // namespace calotype::detail
